//! A network's tensors by their names in PyTorch, whose layout they have in files.

use std::collections::{BTreeMap, HashMap};

use candle_core::{DType, Device, Result, Tensor, Var, bail};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub enum Source {
    Stored(HashMap<String, Tensor>),
    /// Candle's generator cannot be seeded.
    Random(Box<ChaCha8Rng>),
}

impl Source {
    pub fn random(seed: u64) -> Self {
        Self::Random(Box::new(ChaCha8Rng::seed_from_u64(seed)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Stored as outputs, inputs and the kernel's axes.
    Kernel,
    /// Starts near this value.
    Learnt(f32),
    /// A normalisation's statistic.
    Constant(f32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Learning,
    Fixed(DType),
}

pub struct Weights {
    source: Source,
    pub device: Device,
    pub mode: Mode,
    /// While learning.
    taken: BTreeMap<String, (Role, Tensor)>,
}

fn kernel_order(rank: usize) -> Vec<usize> {
    (2..rank).chain([1, 0]).collect()
}

impl Weights {
    pub fn new(source: Source, device: &Device, mode: Mode) -> Self {
        Self { source, device: device.clone(), mode, taken: BTreeMap::new() }
    }

    fn stored(&mut self, name: &str, dims: &[usize], role: Role) -> Result<Tensor> {
        let random = match &mut self.source {
            Source::Random(random) => random,
            Source::Stored(tensors) => match tensors.remove(name) {
                Some(tensor) if tensor.dims() == dims => return tensor.to_dtype(DType::F32),
                Some(tensor) => bail!("{name} is {:?}, and should be {dims:?}", tensor.dims()),
                None => bail!("there is no {name}"),
            },
        };
        let (middle, reach) = match role {
            // He et al. 2015.
            Role::Kernel => (0.0, (6.0 / dims[1..].iter().product::<usize>() as f32).sqrt()),
            Role::Learnt(middle) | Role::Constant(middle) => (middle, 0.05),
        };
        let values = (0..dims.iter().product()).map(|_: usize| middle + random.random_range(-reach..reach));
        Tensor::from_vec(values.collect(), dims, &Device::Cpu)
    }

    /// In single precision: on the device while learning, and otherwise on the CPU. `dims` are as it is stored.
    pub fn take(&mut self, name: String, dims: &[usize], role: Role) -> Result<Tensor> {
        let mut tensor = self.stored(&name, dims, role)?;
        if role == Role::Kernel {
            tensor = tensor.permute(kernel_order(dims.len()))?.contiguous()?;
        }
        if self.mode == Mode::Learning {
            tensor = tensor.to_device(&self.device)?;
            if !matches!(role, Role::Constant(_)) {
                tensor = Var::from_tensor(&tensor)?.into_inner();
            }
            self.taken.insert(name, (role, tensor.clone()));
        }
        Ok(tensor)
    }

    /// What was taken, or made of it, on the device and in the network's precision.
    pub fn placed(&self, tensor: &Tensor) -> Result<Tensor> {
        match self.mode {
            Mode::Learning => Ok(tensor.clone()),
            Mode::Fixed(precision) => tensor.to_device(&self.device)?.to_dtype(precision),
        }
    }

    pub fn variables(&self) -> Result<Vec<(&str, Var)>> {
        let learnt = self.taken.iter().filter(|(_, (_, tensor))| tensor.is_variable());
        learnt.map(|(name, (_, tensor))| Ok((name.as_str(), Var::from_tensor(tensor)?))).collect()
    }

    /// As they are now, as a safetensors file.
    pub fn saved(&self) -> Result<Vec<u8>> {
        let mut tensors = Vec::new();
        for (name, (role, tensor)) in &self.taken {
            let (tensor, mut back) = (tensor.detach().to_device(&Device::Cpu)?, Vec::from_iter(0..tensor.rank()));
            if *role == Role::Kernel {
                back.sort_by_key(|&axis| kernel_order(tensor.rank())[axis]);
            }
            tensors.push((name, tensor.permute(back)?.contiguous()?));
        }
        Ok(safetensors::serialize(tensors, None)?)
    }
}
