use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, from_value};

use super::batch::Augmentation;
use super::*;

/// From tests/reference/simta_with_pytorch.py.
fn fixture() -> (Value, Vec<Lesson>) {
    let fixture: Value = serde_json::from_str(include_str!("../../fixtures/simta.json")).unwrap();
    let lesson = |case: &Value| {
        let visits = |at: usize| Visits {
            days: from_value(case["visits"][at].clone()).unwrap(),
            values: from_value(case["values"][at].clone()).unwrap(),
        };
        let course =
            Course { series: vec![visits(0), visits(1)], statics: from_value(case["statics"].clone()).unwrap() };
        let (days, events) = (from_value(case["days"].clone()).unwrap(), from_value(case["events"].clone()).unwrap());
        Lesson { course: course.into(), days, events }
    };
    let lessons = fixture["cases"].as_array().unwrap().iter().map(lesson).collect();
    (fixture, lessons)
}

fn made_up(pooling: Pooling, width: usize) -> Simta {
    let network = Network::new(pooling, &[7, 2], 2, [width, 16]);
    let mut parameters = Vec::from_iter((0..network.size).map(|at| (0.4 * (at as f64 * 1.7 + 0.3).sin()) as f32));
    network.rates().for_each(|at| parameters[at] += 0.8);
    let timings = [42, 14].map(|usual_interval| Timing { usual_interval, patience: 400 }).into();
    Simta { network, timings, horizon: 90, parameters }
}

fn each_pooling() -> [(&'static str, Simta); 3] {
    [("attention", Pooling::Attention, 32), ("mean", Pooling::Mean, 16), ("recurrent", Pooling::Recurrent, 16)]
        .map(|(name, pooling, width)| (name, made_up(pooling, width)))
}

fn signs(lessons: &[Lesson]) -> Vec<f64> {
    lessons.iter().flat_map(|one| &one.events).map(|&event| if event { 1.0 } else { -1.0 }).collect()
}

fn loss_and_gradient(model: &Simta, lessons: &[Lesson]) -> (f32, Vec<f32>) {
    let batch = Batch::new(lessons.iter().map(Lesson::asked), &model.timings, 90, None);
    let mut gradient = vec![0.0; model.parameters.len()];
    (training::loss(&model.network, &model.parameters, &batch, &signs(lessons), 0.0, &mut gradient), gradient)
}

#[test]
fn outputs_and_gradients_are_pytorchs_and_every_weight_gets_one() {
    let (fixture, lessons) = fixture();
    for (name, model) in each_pooling() {
        let batch = Batch::new(lessons.iter().map(Lesson::asked), &model.timings, 90, None);
        let (pass, (loss, gradient)) =
            (model.network.forward(&model.parameters, &batch), loss_and_gradient(&model, &lessons));
        assert!(gradient.iter().all(|slope| *slope != 0.0), "{name}");
        let (weights, mut penalised) = (signs(&lessons), vec![0.0; gradient.len()]);
        training::loss(&model.network, &model.parameters, &batch, &weights, 0.1, &mut penalised);
        crate::graph::check(&model.parameters, &penalised, 1e-5, |all| {
            graph::loss(&model.network, all, &batch, &weights, 0.1)
        });
        let summaries = pass.series.iter().flat_map(|series| series.summaries.clone()).collect();
        for (what, ours) in
            [("summaries", summaries), ("logits", pass.logits), ("loss", vec![loss]), ("gradient", gradient)]
        {
            let expected: Vec<f32> = from_value(fixture[name][what].clone()).unwrap();
            let worst = ours.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(ours.len() == expected.len() && worst < 1e-5, "{name}, {what}: {worst}");
        }
    }
}

#[test]
fn the_gradient_is_what_finite_differences_give() {
    let lessons = fixture().1;
    for (name, model) in each_pooling().into_iter().chain([("wide recurrent", made_up(Pooling::Recurrent, 32))]) {
        let gradient = loss_and_gradient(&model, &lessons).1;
        for at in (0..gradient.len()).step_by(7).chain(model.network.rates()) {
            let [up, down] = [4e-3, -4e-3].map(|by| {
                let mut nudged = model.clone();
                nudged.parameters[at] += by;
                loss_and_gradient(&nudged, &lessons).0
            });
            // Single precision rounds the loss by about 1e-6.
            assert!(((up - down) / 8e-3 - gradient[at]).abs() < 1e-3, "{name}, {at}");
        }
    }
}

#[test]
fn neither_the_rest_of_the_batch_nor_a_later_visit_changes_a_bit() {
    let lessons = fixture().1;
    for (name, model) in each_pooling() {
        let alone = |(course, day): (&Course, i32)| {
            let cut = |visits: &Visits, width: usize| {
                let count = visits.days.partition_point(|visit| *visit <= day);
                Visits { days: visits.days[..count].into(), values: visits.values[..count * width].into() }
            };
            let series = vec![cut(&course.series[0], 7), cut(&course.series[1], 2)];
            model.logits([(&Course { series, statics: course.statics.clone() }, &[day][..])])[0]
        };
        for order in [&[0, 1, 2][..], &[2, 0, 1, 0, 0, 2, 1], &[1]] {
            let batch = order.iter().map(|&place| lessons[place].asked());
            let singly = batch.clone().flat_map(|(course, days)| days.iter().map(move |&day| (course, day))).map(alone);
            assert_eq!(model.logits(batch), Vec::from_iter(singly), "{name}");
        }
    }
}

#[test]
fn a_visits_weight_decays_with_its_age_and_an_old_series_is_missing() {
    let (model, course) = (made_up(Pooling::Attention, 16), Arc::clone(&fixture().1[0].course));
    let rate = f64::from(model.parameters[model.network.rates().next().unwrap()]);
    let decayed = [115.0, 61.0, 6.0, 0.0].map(|age: f64| (-rate * age / 42.0).exp());
    let weights = model.weights(&course, 120).remove(0).unwrap();
    assert!(
        weights.len() == 4
            && weights.iter().zip(decayed).all(|(a, b)| (a - b / decayed.iter().sum::<f64>()).abs() < 1e-6)
    );

    let without_labs = Course { series: vec![course.series[0].clone(), Visits::default()], ..(*course).clone() };
    let [with, without] = [&*course, &without_labs].map(|course| model.logits([(course, &[499, 500][..])]));
    assert!(with[0] != without[0] && with[1] == without[1]);
}

#[test]
fn augmentation_drops_stretches_and_shifts_but_shows_no_later_visit() {
    let days = Vec::from_iter((0..50).map(|visit| 20 * visit));
    let course =
        Course { series: vec![Visits { values: days.iter().map(|&day| day as f32).collect(), days }], statics: vec![] };
    let mut augmentation = Augmentation { dropout: 0.25, random: ChaCha8Rng::seed_from_u64(1) };
    let timings = [Timing { usual_interval: 20, patience: 1_000 }];
    let batch = Batch::new(std::iter::repeat_n((&course, &[499, 980][..]), 200), &timings, 90, Some(&mut augmentation));
    let (track, day) = (&batch.tracks[0], |visit: usize| batch.tracks[0].rows[2 * visit]);
    assert!((7_300..7_700).contains(&track.intervals.len()));
    assert!(track.lasts.iter().step_by(2).all(|last| day(last.unwrap()) <= 480.0));
    let next_door = (1..track.intervals.len()).filter(|&visit| day(visit) - day(visit - 1) == 20.0);
    let (low, high) = next_door.filter_map(|at| track.intervals[at]).fold((9.0, 0.0), |(a, b), x| (x.min(a), x.max(b)));
    assert!((0.65..0.7).contains(&low) && (1.3..1.35).contains(&high), "{low} {high}");
}

#[test]
fn training_learns_how_fast_visits_fade_and_a_model_survives_saving() {
    let rate_for = |true_rate: f32| {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let lesson = |_| {
            let values = Vec::from_iter((0..8).map(|_| random.random_range(-1.0..1.0)));
            let event = values.iter().fold(0.0, |sum, value| sum * (-true_rate).exp() + value) > 0.0;
            let series = vec![Visits { days: (-7..=0).map(|week| 7 * week).collect(), values }];
            Lesson { course: Course { series, statics: vec![] }.into(), days: vec![0], events: vec![event] }
        };
        let task = Task { pooling: Pooling::Attention, features: vec![1], statics: 0, horizon: 90 };
        let model = Simta::fit(&task, (0..600).map(lesson).collect(), Settings::USUAL, 0).unwrap();
        assert_eq!(Simta::from_numbers(task.pooling, &[1], 0, &model.to_numbers()).as_ref(), Some(&model));
        assert_eq!(Simta::from_numbers(task.pooling, &[2], 0, &model.to_numbers()), None);
        model.parameters[model.network.rates().next().unwrap()]
    };
    let [slow, fast] = [0.2, 3.0].map(rate_for);
    assert!((0.1..0.4).contains(&slow) && fast > 1.8, "{slow} {fast}");
}
