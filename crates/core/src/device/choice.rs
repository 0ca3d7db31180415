//! The device and the engine that a user asks for, and finding them.

use std::{process, str::FromStr, sync::OnceLock};

use super::{Device, DeviceKind, EngineChoice, adapters, parity};
#[cfg(feature = "wgpu")]
use crate::engine::gpu::{Adapter, unseen_cards};
use crate::{
    Error, Progress, Result,
    error::{failure, require, usage},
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
    /// The CPU.
    Cpu,
    /// Burn's ndarray backend, on the CPU.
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
            other => match other.strip_prefix("gpu:").map(str::parse) {
                Some(Ok(index)) => Self::Gpu(index),
                _ => return Err(usage!("the devices are auto, gpu, gpu:N, wgpu, cpu and ndarray")),
            },
        })
    }
}

impl Device {
    /// Opens the device, and tells `progress` which it is and why.
    pub fn open(
        choice: DeviceChoice,
        engine: EngineChoice,
        progress: &dyn Progress,
    ) -> Result<Self> {
        require!(
            choice != DeviceChoice::Ndarray || engine != EngineChoice::Kernels,
            "--device ndarray is a backend of Burn's, so it cannot go with --engine kernels; use --device cpu"
        );
        require!(
            cfg!(feature = "burn")
                || (choice != DeviceChoice::Ndarray && engine != EngineChoice::Burn),
            "this build has no Burn, which --engine burn and --device ndarray need; build it with the feature `burn`"
        );
        let (device, reason) = match choice {
            DeviceChoice::Cpu => (Self::cpu().with_engine(engine), "as asked".into()),
            DeviceChoice::Ndarray => (Self::ndarray(), "as asked".into()),
            _ => {
                let adapters = adapters();
                static LISTED_BY: OnceLock<u32> = OnceLock::new();
                refuse_fork(choice, &adapters, *LISTED_BY.get_or_init(process::id))?;
                choose((choice, engine), adapters, &parity::probe)?
            }
        };
        #[cfg(feature = "wgpu")]
        device.adapter.map(Adapter::open).transpose()?;
        progress.note(&format!("device: {device}; {reason}"));
        Ok(device)
    }
}

/// Listing adapters starts their drivers. A fork leaves a driver's threads behind, and would wait for them
/// for ever, so only the process that they were `listed_by` may use them.
fn refuse_fork(choice: DeviceChoice, adapters: &[Device], listed_by: u32) -> Result<()> {
    let may_take =
        |adapter: &Device| adapter.kind == DeviceKind::Gpu || choice == DeviceChoice::Wgpu;
    require!(
        listed_by == process::id() || !adapters.iter().any(may_take),
        "this process is a fork of one that had opened a GPU's driver, so it cannot use that GPU; start workers by spawning, as in ProcessPoolExecutor(mp_context=multiprocessing.get_context(\"spawn\")), or use --device cpu"
    );
    Ok(())
}

/// Picks among `adapters`, and gives the reason.
fn choose(
    (choice, engine): (DeviceChoice, EngineChoice),
    adapters: Vec<Device>,
    probe: &dyn Fn(&Device) -> Result<()>,
) -> Result<(Device, String)> {
    let gpus: Vec<_> = adapters.iter().filter(|adapter| adapter.kind == DeviceKind::Gpu).collect();
    let lack: String = match adapters.first() {
        _ if !cfg!(feature = "wgpu") => "this build has no wgpu".into(),
        None => "wgpu found no adapter".into(),
        Some(adapter) if gpus.is_empty() => format!(
            "the only adapter, {}, is software and slower than the CPU",
            adapter.description
        ),
        Some(_) => format!("the GPUs are numbered 0 to {}", gpus.len() - 1),
    };
    #[cfg(feature = "wgpu")]
    let lack = unseen_cards().into_iter().fold(lack, |lack, why| format!("{lack}; {why}"));
    let asked = match choice {
        DeviceChoice::Gpu(index) => gpus.get(index).copied(),
        DeviceChoice::Wgpu => adapters.first(),
        _ => {
            // A card on which our kernels fail may still serve Burn, which beats giving it up.
            let fallback = (engine == EngineChoice::Auto).then_some(EngineChoice::Burn);
            let mut faults = Vec::new();
            for engine in [engine].into_iter().chain(fallback) {
                for gpu in &gpus {
                    let gpu = Device { provisional: true, ..gpu.with_engine(engine) };
                    let Err(fault) = probe(&gpu) else {
                        faults.push("it is a real GPU and passed the probe".into());
                        return Ok((gpu, faults.join("; ")));
                    };
                    faults.push(format!("the probe failed: {fault}"));
                }
            }
            return Ok((Device::cpu().with_engine(engine), faults.pop().unwrap_or(lack)));
        }
    };
    let asked = asked.ok_or_else(|| {
        failure!("there is no such GPU: {lack}; see `minolab devices`, or use --device cpu")
    })?;
    Ok((asked.with_engine(engine), "as asked".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(kind: DeviceKind, description: &str) -> Device {
        Device { kind, description: description.into(), ..Device::cpu() }
    }

    #[test]
    fn a_fork_is_refused_only_the_adapters_that_its_parent_had_listed() {
        let (own, parent) = (process::id(), process::id() + 1);
        for (choice, kind, is_refused) in [
            (DeviceChoice::Auto, DeviceKind::Gpu, true),
            (DeviceChoice::Gpu(0), DeviceKind::Gpu, true),
            (DeviceChoice::Wgpu, DeviceKind::Software, true),
            (DeviceChoice::Auto, DeviceKind::Software, false),
        ] {
            let adapters = [adapter(kind, "any")];
            assert!(refuse_fork(choice, &adapters, own).is_ok());
            let refusal = refuse_fork(choice, &adapters, parent).err();
            assert_eq!(refusal.is_some_and(|own| own.to_string().contains("spawn")), is_refused);
        }
    }

    #[test]
    #[cfg(feature = "wgpu")]
    fn auto_takes_only_a_real_gpu_that_passes_the_probe() {
        let probe = |device: &Device| {
            if device.description == "faulty" { Err(failure!("wrong sums")) } else { Ok(()) }
        };
        let (sound, faulty, software) = (
            adapter(DeviceKind::Gpu, "sound"),
            adapter(DeviceKind::Gpu, "faulty"),
            adapter(DeviceKind::Software, "llvmpipe"),
        );
        for (adapters, taken, why) in [
            (vec![faulty.clone(), sound, software.clone()], "sound", "passed"),
            (vec![faulty, software.clone()], "minolab's kernels", "wrong sums"),
            (vec![software.clone()], "minolab's kernels", "is software"),
            (vec![], "minolab's kernels", "no adapter"),
        ] {
            let (device, reason) =
                choose((DeviceChoice::Auto, EngineChoice::Auto), adapters, &probe).unwrap();
            assert!(device.description == taken && reason.contains(why), "{device}; {reason}");
        }
        assert!(
            choose((DeviceChoice::Gpu(0), EngineChoice::Auto), vec![software.clone()], &probe)
                .is_err()
        );
        assert_eq!(
            choose((DeviceChoice::Wgpu, EngineChoice::Auto), vec![software], &probe)
                .unwrap()
                .0
                .kind,
            DeviceKind::Software
        );
    }

    #[test]
    fn a_card_that_fails_our_kernels_goes_to_burn_before_the_cpu() {
        let probe = |device: &Device| match device.engine() {
            EngineChoice::Burn => Ok(()),
            _ => Err(failure!("wrong sums")),
        };
        let chosen = |engine| {
            let cards = vec![adapter(DeviceKind::Gpu, "card")];
            let (device, reason) = choose((DeviceChoice::Auto, engine), cards, &probe).unwrap();
            assert!(reason.contains("wrong sums"), "{reason}");
            (device.kind, device.engine())
        };
        assert_eq!(chosen(EngineChoice::Auto), (DeviceKind::Gpu, EngineChoice::Burn));
        assert_eq!(chosen(EngineChoice::Kernels), (DeviceKind::Cpu, EngineChoice::Kernels));
    }
}
