use super::*;
use crate::device::{OUT_OF_MEMORY, in_batches};
use crate::encoders::*;

fn small_encoders() -> Vec<Encoder> {
    let resnet = |bottleneck| Architecture::Resnet(ResnetShape { blocks: vec![2, 1], bottleneck, stem_width: 16 });
    let transformer = |use_swiglu_ffn| {
        let (hidden_size, num_hidden_layers, num_attention_heads, patch_size, image_size) = (16, 2, 2, 8, 40);
        Architecture::Dinov2(Dinov2Shape {
            hidden_size,
            num_hidden_layers,
            num_attention_heads,
            mlp_ratio: 4.0,
            use_swiglu_ffn,
            patch_size,
            image_size,
            layer_norm_eps: 1e-6,
        })
    };
    let all = [
        (Architecture::InceptionV3, 107),
        (resnet(false), 33),
        (resnet(true), 32),
        (transformer(false), 32),
        (transformer(true), 24),
    ];
    all.into_iter()
        .map(|(architecture, side)| on(device(), false, &Encoder::untrained(architecture, side, 1).unwrap()))
        .collect()
}

fn on(device: &Device, may_halve: bool, encoder: &Encoder) -> Encoder {
    Encoder::on(device, may_halve, encoder.card.clone(), encoder.weights.clone()).unwrap()
}

fn images(encoder: &Encoder, count: usize) -> Vec<Vec<u8>> {
    let image = |seed| {
        values(&random(&[3 * encoder.card.side.pow(2)], seed)).iter().map(|x| (128.0 + 127.0 * x) as u8).collect()
    };
    (0..count as u64).map(image).collect()
}

#[test]
fn every_weight_of_every_encoder_receives_a_gradient_and_is_saved() {
    for encoder in small_encoders() {
        let (trainee, images) = (encoder.trainee().unwrap(), images(&encoder, 2));
        let embeddings = trainee.embeddings(&images).unwrap();
        assert_eq!(embeddings.dims(), [2, encoder.card.width()]);
        assert_close(&encoder.embed(&images).unwrap(), &values(&embeddings), 1e-4);

        let gradients = (&embeddings * random(embeddings.dims(), 7)).unwrap().sum_all().unwrap().backward().unwrap();
        let (variables, stored) =
            (trainee.variables().unwrap(), safetensors::SafeTensors::deserialize(&encoder.weights).unwrap());
        assert_eq!(variables.len(), stored.names().iter().filter(|name| !name.contains("running_")).count());
        for (name, variable) in variables {
            let gradient = values(gradients.get(&variable).expect(name));
            // A key's bias adds the same to all of a query's scores, and so cancels.
            assert!(dot(&gradient, &gradient) > 1e-12 || name.ends_with("key.bias"), "{name}");
            variable.set(&(variable.as_tensor() * 1.01).unwrap()).unwrap();
        }
        let moved = values(&trainee.embeddings(&images).unwrap());
        assert_close(&on(device(), false, &trainee.finish().unwrap()).embed(&images).unwrap(), &moved, 1e-4);
    }
}

#[test]
fn on_the_cpu_neither_the_batch_nor_the_threads_change_a_bit() {
    for encoder in small_encoders() {
        let (encoder, images) = (on(&Device::Cpu, false, &encoder), images(&encoder, 9));
        let with_threads = |threads: usize, images: &[Vec<u8>]| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| encoder.embed(images).unwrap())
        };
        assert_eq!(
            with_threads(3, &images)[3 * encoder.card.width()..][..encoder.card.width()],
            with_threads(1, &images[3..4])
        );
    }
}

#[test]
fn running_out_of_memory_halves_the_batch_and_skips_nothing() {
    let (mut seen, mut batch, items) = (Vec::<u8>::new(), 16, Vec::from_iter(0..21));
    let mut holding = |most: usize, batch: &mut usize| {
        in_batches(&items, batch, |some| {
            (some.len() <= most).then(|| seen.extend(some)).ok_or_else(|| candle_core::Error::msg(OUT_OF_MEMORY))
        })
    };
    holding(5, &mut batch).unwrap();
    assert!(holding(0, &mut 4).unwrap_err().message.contains("even for one item"));
    assert_eq!((seen, batch), (items, 4));
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees_with_the_cpu_in_embeddings_and_gradients() {
    assert!(device().is_cuda());
    for encoder in small_encoders() {
        let (images, on_cpu) = (images(&encoder, 3), on(&Device::Cpu, false, &encoder));
        let expected = on_cpu.embed(&images).unwrap();
        assert_close(&encoder.embed(&images).unwrap(), &expected, 1e-4);
        let halved = on(device(), true, &encoder);
        assert_close(&halved.embed(&images).unwrap(), &expected, 1e-2);
        let gradients = [&encoder, &on_cpu].map(|encoder| {
            let trainee = encoder.trainee().unwrap();
            let all = trainee.embeddings(&images).unwrap().sqr().unwrap().sum_all().unwrap().backward().unwrap();
            trainee
                .variables()
                .unwrap()
                .iter()
                .flat_map(|(_, variable)| values(all.get(variable).unwrap()))
                .collect::<Vec<_>>()
        });
        // A ReLU that rounding turns the other way moves a few gradients by more than rounding does.
        assert_close(&gradients[0], &gradients[1], 5e-3);
    }
}
