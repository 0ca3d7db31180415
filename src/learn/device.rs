//! Choosing the device that Burn computes on.

use std::{cell::OnceCell, fmt, str::FromStr};

use burn_tensor::Device as BurnDevice;

use super::{evaluator::DeviceEvaluator, parity};
use crate::{
    Error, Progress, Result,
    agent::Player,
    error::{failure, usage},
    guard,
    network::{self, Blueprint, Evaluator},
};

/// The device that a user asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first real GPU that passes a probe, or else the CPU. Never a software adapter.
    Auto,
    /// The real GPU with this index.
    Gpu(usize),
    /// Any wgpu adapter, a software one included.
    Wgpu,
    /// Burn's flex backend.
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
    pub(super) burn: BurnDevice,
    pub(crate) kind: Kind,
    /// How `--device` names it.
    pub(crate) flag: String,
    pub(crate) description: String,
}

impl Device {
    /// Burn's flex backend, which every machine has.
    pub fn cpu() -> Self {
        Self {
            burn: BurnDevice::flex(),
            kind: Kind::Cpu,
            flag: "cpu".into(),
            description: "Burn flex".into(),
        }
    }

    #[allow(deprecated)] // Burn has deprecated this backend; users may still ask for it.
    pub(crate) fn ndarray() -> Self {
        Self {
            burn: BurnDevice::ndarray(),
            kind: Kind::Ndarray,
            flag: "ndarray".into(),
            description: "Burn ndarray".into(),
        }
    }

    /// Opens the device, and tells `progress` which it is and why.
    pub fn open(choice: DeviceChoice, progress: &dyn Progress) -> Result<Self> {
        let (device, reason) = match choice {
            DeviceChoice::Cpu => (Self::cpu(), "as asked".into()),
            DeviceChoice::Ndarray => (Self::ndarray(), "as asked".into()),
            _ => choose(choice, adapters(), &parity::probe)?,
        };
        progress.note(&format!("device: {device}; {reason}"));
        Ok(device)
    }

    /// Runs `work`, turning a fault of the device into an error.
    pub(super) fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guard::catch(work).unwrap_or_else(|cause| {
            Err(failure!("{self} failed: {cause}; try a smaller --batch-size or another --device"))
        })
    }

    /// An evaluator for work inside training: on this device if it is a GPU, and otherwise the
    /// CPU's fast inference, which a software adapter cannot match.
    pub(crate) fn evaluator(
        &self,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Box<dyn Evaluator> {
        match self.kind {
            Kind::Gpu => Box::new(DeviceEvaluator::new(self, blueprint, parameters)),
            _ => network::on_cpu(blueprint, parameters),
        }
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
    let listed = guard::catch(|| BurnDevice::enumerate(burn_tensor::DeviceType::Wgpu).into_vec())
        .unwrap_or_default();
    let describe = |burn: BurnDevice| {
        let description = guard::catch(|| burn.identity()).ok()??.name;
        // Burn shows an adapter's kind only in its debug text. OpenGL drivers give no kind at all.
        let (text, name) = (format!("{burn:?}"), description.to_lowercase());
        let software = text.contains("Cpu")
            || ["llvmpipe", "softpipe", "swiftshader", "basic render"]
                .iter()
                .any(|known| name.contains(known));
        let kind = if software { Kind::Software } else { Kind::Gpu };
        Some((
            (software, !text.contains("DiscreteGpu")),
            Device { burn, kind, flag: "wgpu".into(), description },
        ))
    };
    let mut found: Vec<_> = listed.into_iter().filter_map(describe).collect();
    found.sort_by_key(|&(rank, _)| rank);
    let name = |(index, (_, device)): (usize, (_, Device))| match device.kind {
        Kind::Gpu => Device { flag: format!("gpu:{index}"), ..device },
        _ => device,
    };
    found.into_iter().enumerate().map(name).collect()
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
    let asked = match choice {
        DeviceChoice::Gpu(index) => gpus.get(index).copied(),
        DeviceChoice::Wgpu => adapters.first(),
        _ => {
            for gpu in gpus {
                match probe(gpu) {
                    Ok(()) => {
                        return Ok((gpu.clone(), "it is a real GPU and passed the probe".into()));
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

/// Loads an agent whose networks run on `choice`. Under `auto` only a CNN goes to a GPU: an MLP is
/// answered on the CPU before a batch could reach one.
pub(crate) fn load_player(
    spec: &str,
    choice: DeviceChoice,
    opened: &OnceCell<Device>,
    progress: &dyn Progress,
) -> Result<Player> {
    let open = || match opened.get() {
        Some(device) => Ok(device),
        None => Device::open(choice, progress).map(|device| opened.get_or_init(|| device)),
    };
    if !matches!(choice, DeviceChoice::Auto | DeviceChoice::Cpu) {
        open()?;
    }
    Player::load_on(spec, &|model| {
        let stays = choice == DeviceChoice::Cpu
            || (choice == DeviceChoice::Auto && !model.blueprint.arch.is_convolutional());
        if stays || open()?.kind == Kind::Cpu {
            return Ok(network::on_cpu(&model.blueprint, &model.parameters));
        }
        let device = open()?;
        device.run(|| {
            Ok(Box::new(DeviceEvaluator::new(device, &model.blueprint, &model.parameters)) as _)
        })
    })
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
            (vec![faulty, software.clone()], "Burn flex", "wrong sums"),
            (vec![software.clone()], "Burn flex", "is software"),
            (vec![], "Burn flex", "no adapter"),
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
