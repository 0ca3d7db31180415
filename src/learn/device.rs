//! A device that networks are trained and played on, with its engine.

use std::fmt;

#[cfg(feature = "wgpu")]
use super::gpu::{Adapter, Gpu, GpuEvaluator};
#[cfg(feature = "burn")]
use super::on_burn::{Backend, BurnEvaluator};
use super::{EngineChoice, traffic::Traffic};
use crate::{
    Error, Result,
    error::require,
    guard,
    network::{self, Blueprint, Evaluator},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
pub(crate) enum DeviceKind {
    Gpu,
    /// A wgpu adapter that runs on the CPU, such as llvmpipe.
    Software,
    Cpu,
    Ndarray,
}

/// A device that is ready to compute.
#[derive(Clone, Debug)]
pub struct Device {
    #[cfg(feature = "wgpu")]
    pub(super) adapter: Option<&'static Adapter>,
    pub(crate) kind: DeviceKind,
    /// Under `Auto` it uses our kernels, but a run may still be given to Burn.
    pub(super) engine: EngineChoice,
    /// How `--device` names it.
    pub(crate) flag: String,
    pub(crate) description: String,
    /// A wgpu adapter's graphics API and driver.
    pub(crate) driver: Option<String>,
    /// Whether `auto` chose it, so that a run may still go to the CPU.
    pub(super) provisional: bool,
}

impl Device {
    /// The CPU, which every machine has.
    pub fn cpu() -> Self {
        Self {
            #[cfg(feature = "wgpu")]
            adapter: None,
            kind: DeviceKind::Cpu,
            engine: EngineChoice::Auto,
            flag: "cpu".into(),
            description: "minolab's kernels".into(),
            driver: None,
            provisional: false,
        }
    }

    pub(crate) fn ndarray() -> Self {
        Self {
            kind: DeviceKind::Ndarray,
            engine: EngineChoice::Burn,
            flag: "ndarray".into(),
            description: "Burn ndarray".into(),
            ..Self::cpu()
        }
    }

    pub(crate) fn with_engine(&self, engine: EngineChoice) -> Self {
        match (self.kind, engine) {
            (DeviceKind::Ndarray, _) => self.clone(),
            (DeviceKind::Cpu, EngineChoice::Burn) => {
                Self { engine, description: "Burn flex".into(), ..Self::cpu() }
            }
            (DeviceKind::Cpu, _) => Self { engine, ..Self::cpu() },
            _ => Self { engine, ..self.clone() },
        }
    }

    /// The engine that it uses, which is never `Auto`.
    pub(crate) fn engine(&self) -> EngineChoice {
        if self.engine == EngineChoice::Burn { self.engine } else { EngineChoice::Kernels }
    }

    /// The same device, with an engine that can run `blueprint`.
    pub(crate) fn for_network(&self, blueprint: &Blueprint) -> Result<Self> {
        let arch = &blueprint.arch;
        require!(
            arch.has_kernels() || self.engine != EngineChoice::Kernels,
            "{arch} is a Burn module, so it cannot go with --engine kernels"
        );
        Ok(if arch.has_kernels() { self.clone() } else { self.with_engine(EngineChoice::Burn) })
    }

    /// Where Burn's tensors lie, if Burn is its engine.
    #[cfg(feature = "burn")]
    pub(super) fn burn(&self) -> Result<Option<Backend>> {
        if self.engine != EngineChoice::Burn {
            return Ok(None);
        }
        #[cfg(feature = "wgpu")]
        if let Some(adapter) = self.adapter {
            return Ok(Some(Backend::wgpu(adapter.open()?)));
        }
        Ok(Some(if self.kind == DeviceKind::Ndarray {
            Backend::ndarray()
        } else {
            Backend::flex()
        }))
    }

    /// The CPU with the engine that checks ours: Burn, if this build has it.
    pub(crate) fn twin() -> Option<Self> {
        cfg!(feature = "burn").then(|| Self::cpu().with_engine(EngineChoice::Burn))
    }

    /// The same device, from which no trial will move a run.
    pub(super) fn confirmed(&self) -> Self {
        Self { provisional: false, ..self.clone() }
    }

    pub(super) fn is_wgpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Gpu | DeviceKind::Software)
    }

    /// Whether it runs our GPU kernels, which keep rows and games on the device.
    pub(super) fn has_gpu_kernels(&self) -> bool {
        self.is_wgpu() && self.engine != EngineChoice::Burn
    }

    /// Runs `work`, turning a fault of the device into an error.
    pub(super) fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guard::catch(work).unwrap_or_else(|cause| {
            let cause = cause.lines().next().unwrap_or_default();
            let message =
                format!("{self} failed: {cause}; try a smaller --batch-size or another --device");
            Err(Error::of_kind(crate::ErrorKind::Device, message, None))
        })
    }

    /// A network's forward pass on this very device, with its engine.
    pub(super) fn own_evaluator(
        &self,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Result<Box<dyn Evaluator>> {
        #[cfg_attr(not(feature = "burn"), allow(unused_variables))]
        let device = self.for_network(blueprint)?;
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = device.gpu()? {
            return Ok(Box::new(GpuEvaluator::new(gpu, blueprint, parameters)));
        }
        #[cfg(feature = "burn")]
        if let Some(backend) = device.burn()? {
            return Ok(Box::new(BurnEvaluator::new(backend, blueprint, parameters)));
        }
        Ok(network::on_cpu(blueprint, parameters))
    }
}

#[cfg(feature = "wgpu")]
impl Device {
    /// The wgpu device, if it [runs our kernels](Self::has_gpu_kernels).
    pub(super) fn gpu(&self) -> Result<Option<std::sync::Arc<Gpu>>> {
        self.adapter.filter(|_| self.has_gpu_kernels()).map(Adapter::open).transpose()
    }

    /// The bytes of the largest buffer, if it is a wgpu device.
    pub(super) fn largest_buffer(&self) -> Option<usize> {
        Some(self.gpu().ok()??.largest_buffer())
    }

    pub(super) fn traffic(&self) -> Option<Traffic> {
        Some(self.gpu().ok()??.traffic())
    }

    /// Launches are counted while this is held.
    pub(crate) fn count_launches() -> impl Sized {
        Gpu::count_launches()
    }

    /// How far its backups are from the CPU's, if it makes its own and they are of a risk.
    pub(super) fn backup_error(&self, blueprint: &Blueprint) -> Result<Option<f32>> {
        let gpu = self.gpu()?.filter(|_| blueprint.head == crate::network::Head::Risk);
        gpu.map(|gpu| super::improve::backup_error(gpu, blueprint)).transpose()
    }
}

#[cfg(not(feature = "wgpu"))]
impl Device {
    pub(super) fn largest_buffer(&self) -> Option<usize> {
        None
    }

    pub(super) fn traffic(&self) -> Option<Traffic> {
        None
    }

    pub(crate) fn count_launches() -> impl Sized {}

    pub(super) fn backup_error(&self, _: &Blueprint) -> Result<Option<f32>> {
        Ok(None)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let caveat = if self.kind == DeviceKind::Software { ", a software adapter" } else { "" };
        let engine = if self.is_wgpu() && !self.has_gpu_kernels() { ", with Burn" } else { "" };
        write!(f, "{} ({}{caveat}{engine})", self.flag, self.description)
    }
}

/// Every wgpu adapter: discrete GPUs, other GPUs, then software.
#[cfg(feature = "wgpu")]
pub(crate) fn adapters() -> Vec<Device> {
    let describe = |(index, adapter): (usize, &'static Adapter)| {
        let (kind, flag) = match adapter.is_software() {
            true => (DeviceKind::Software, "wgpu".into()),
            false => (DeviceKind::Gpu, format!("gpu:{index}")),
        };
        let (description, driver) = (adapter.name().into(), Some(adapter.driver()));
        Device { adapter: Some(adapter), kind, flag, description, driver, ..Device::cpu() }
    };
    Adapter::all().0.iter().enumerate().map(describe).collect()
}

#[cfg(not(feature = "wgpu"))]
pub(crate) fn adapters() -> Vec<Device> {
    Vec::new()
}
