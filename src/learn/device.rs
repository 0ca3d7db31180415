//! Choosing the device that networks are trained on.

use std::{fmt, str::FromStr};

use burn_tensor::Device as BurnDevice;

#[cfg(feature = "wgpu")]
use super::gpu::{self, Adapter, Gpu, GpuEvaluator};
use super::{evaluator::PlainEvaluator, parity, traffic::Traffic};
use crate::{
    Error, Progress, Result,
    error::{failure, usage},
    guard,
    network::{Blueprint, Evaluator},
};

/// The device that a user asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first real GPU that passes a probe, or else the CPU. Never a software adapter. A run
    /// that a short trial finds faster on the CPU goes there.
    Auto,
    /// The real GPU with this index.
    Gpu(usize),
    /// Any wgpu adapter, a software one included.
    Wgpu,
    /// The CPU, with minolab's own kernels.
    Cpu,
    /// Burn's ndarray backend.
    Ndarray,
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "auto" => Self::Auto,
            "gpu" => Self::Gpu(0),
            "wgpu" => Self::Wgpu,
            "cpu" => Self::Cpu,
            "ndarray" => Self::Ndarray,
            other => Self::Gpu(
                (other.strip_prefix("gpu:").and_then(|index| index.parse().ok())).ok_or_else(
                    || usage!("the devices are auto, gpu, gpu:N, wgpu, cpu and ndarray"),
                )?,
            ),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
pub(crate) enum Kind {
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
    adapter: Option<&'static Adapter>,
    pub(crate) kind: Kind,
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
            kind: Kind::Cpu,
            flag: "cpu".into(),
            description: "minolab's kernels".into(),
            driver: None,
            provisional: false,
        }
    }

    pub(crate) fn ndarray() -> Self {
        Self {
            kind: Kind::Ndarray,
            flag: "ndarray".into(),
            description: "Burn ndarray".into(),
            ..Self::cpu()
        }
    }

    /// Where its plain tensors lie. A wgpu device has none.
    #[allow(deprecated)] // Burn has deprecated ndarray; users may still ask for it.
    pub(super) fn tensors(&self) -> BurnDevice {
        if self.kind == Kind::Ndarray { BurnDevice::ndarray() } else { BurnDevice::flex() }
    }

    /// The same device, from which no trial will move a run.
    pub(super) fn confirmed(&self) -> Self {
        Self { provisional: false, ..self.clone() }
    }

    pub(super) fn is_wgpu(&self) -> bool {
        matches!(self.kind, Kind::Gpu | Kind::Software)
    }

    /// Opens the device, and tells `progress` which it is and why.
    pub fn open(choice: DeviceChoice, progress: &dyn Progress) -> Result<Self> {
        let (device, reason) = match choice {
            DeviceChoice::Cpu => (Self::cpu(), "as asked".into()),
            DeviceChoice::Ndarray => (Self::ndarray(), "as asked".into()),
            _ => choose(choice, adapters(), &parity::probe)?,
        };
        #[cfg(feature = "wgpu")]
        device.gpu()?;
        progress.note(&format!("device: {device}; {reason}"));
        Ok(device)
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

    /// A network's forward pass on this very device, and never by the CPU's fast inference.
    pub(super) fn own_evaluator(
        &self,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Result<Box<dyn Evaluator>> {
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = self.gpu()? {
            return Ok(Box::new(GpuEvaluator::new(gpu, blueprint, parameters)));
        }
        Ok(Box::new(PlainEvaluator::new(&self.tensors(), blueprint, parameters)))
    }
}

#[cfg(feature = "wgpu")]
impl Device {
    /// The wgpu device, if it is one.
    pub(super) fn gpu(&self) -> Result<Option<std::sync::Arc<Gpu>>> {
        self.adapter.map(Adapter::open).transpose()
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
        let caveat = if self.kind == Kind::Software { ", a software adapter" } else { "" };
        write!(f, "{} ({}{caveat})", self.flag, self.description)
    }
}

/// Every wgpu adapter: discrete GPUs, other GPUs, then software.
#[cfg(feature = "wgpu")]
pub(crate) fn adapters() -> Vec<Device> {
    let describe = |(index, adapter): (usize, &'static Adapter)| {
        let (kind, flag) = match adapter.is_software() {
            true => (Kind::Software, "wgpu".into()),
            false => (Kind::Gpu, format!("gpu:{index}")),
        };
        let (description, driver) = (adapter.name().into(), Some(adapter.driver()));
        Device { adapter: Some(adapter), kind, flag, description, driver, provisional: false }
    };
    Adapter::all().0.iter().enumerate().map(describe).collect()
}

#[cfg(not(feature = "wgpu"))]
pub(crate) fn adapters() -> Vec<Device> {
    Vec::new()
}

/// Picks among `adapters`, and gives the reason.
fn choose(
    choice: DeviceChoice,
    adapters: Vec<Device>,
    probe: &dyn Fn(&Device) -> Result<()>,
) -> Result<(Device, String)> {
    let gpus: Vec<_> = adapters.iter().filter(|adapter| adapter.kind == Kind::Gpu).collect();
    let mut lack = match adapters.first() {
        _ if !cfg!(feature = "wgpu") => "this build has no wgpu".into(),
        None => "wgpu found no adapter".into(),
        Some(adapter) if gpus.is_empty() => format!(
            "the only adapter, {}, is software and slower than the CPU",
            adapter.description
        ),
        Some(_) => format!("the GPUs are numbered 0 to {}", gpus.len() - 1),
    };
    #[cfg(feature = "wgpu")]
    lack.extend(gpu::unseen_cards().map(|why| format!("; {why}")));
    let asked = match choice {
        DeviceChoice::Gpu(index) => gpus.get(index).copied(),
        DeviceChoice::Wgpu => adapters.first(),
        _ => {
            for gpu in gpus {
                match probe(gpu) {
                    Ok(()) => {
                        return Ok((
                            Device { provisional: true, ..gpu.clone() },
                            "it is a real GPU and passed the probe".into(),
                        ));
                    }
                    Err(cause) => lack = format!("the probe failed: {cause}"),
                }
            }
            return Ok((Device::cpu(), lack));
        }
    };
    let asked = asked.ok_or_else(|| {
        failure!("there is no such GPU: {lack}; see `minolab devices`, or use --device cpu")
    })?;
    Ok((asked.clone(), "as asked".into()))
}

#[cfg(all(test, feature = "wgpu"))]
mod tests {
    use super::*;

    fn adapter(kind: Kind, description: &str) -> Device {
        Device { kind, description: description.into(), ..Device::cpu() }
    }

    #[test]
    fn auto_takes_only_a_real_gpu_that_passes_the_probe() {
        let probe = |device: &Device| {
            if device.description == "faulty" { Err(failure!("wrong sums")) } else { Ok(()) }
        };
        let (sound, faulty, software) = (
            adapter(Kind::Gpu, "sound"),
            adapter(Kind::Gpu, "faulty"),
            adapter(Kind::Software, "llvmpipe"),
        );
        for (adapters, taken, why) in [
            (vec![faulty.clone(), sound, software.clone()], "sound", "passed"),
            (vec![faulty, software.clone()], "minolab's kernels", "wrong sums"),
            (vec![software.clone()], "minolab's kernels", "is software"),
            (vec![], "minolab's kernels", "no adapter"),
        ] {
            let (device, reason) = choose(DeviceChoice::Auto, adapters, &probe).unwrap();
            assert!(device.description == taken && reason.contains(why), "{device}; {reason}");
        }
        assert!(choose(DeviceChoice::Gpu(0), vec![software.clone()], &probe).is_err());
        assert_eq!(
            choose(DeviceChoice::Wgpu, vec![software], &probe).unwrap().0.kind,
            Kind::Software
        );
    }
}
