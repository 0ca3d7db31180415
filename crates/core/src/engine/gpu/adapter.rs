//! Listing wgpu's adapters. None is opened until it is used.

use std::{
    path::Path,
    sync::{Arc, LazyLock, OnceLock},
};

use burn_cubecl::cubecl::{
    future::block_on,
    wgpu::{RuntimeOptions, WgpuSetup, try_init_device, wgpu},
};

use super::{Gpu, visible};
use crate::{Error, ErrorKind, Result};

/// Threads that fill a large card, and the processor under a software adapter.
pub(crate) const THREADS_TO_FILL_A_CARD: usize = 1 << 15;
pub(crate) const THREADS_TO_FILL_A_CPU: usize = 16;

#[derive(Debug)]
pub(crate) struct Adapter {
    instance: wgpu::Instance,
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    opened: OnceLock<Result<Arc<Gpu>, String>>,
}

// A `Device` refers to one, and may be used across a caught panic: faults are reported by the next call.
impl std::panic::RefUnwindSafe for Adapter {}

impl Adapter {
    /// Discrete GPUs, other GPUs, and then software. It leaves out the cards that
    /// `CUDA_VISIBLE_DEVICES` hides, and also gives their number.
    pub fn all() -> (&'static [Self], usize) {
        static FOUND: LazyLock<(Vec<Adapter>, usize)> = LazyLock::new(|| {
            let mut found = Adapter::of_best_api();
            found.sort_by_key(|adapter| adapter.info.device_pci_bus_id.clone());
            // A driver that is registered twice lists each card twice.
            found.dedup_by(|a, b| {
                !a.info.device_pci_bus_id.is_empty()
                    && a.info.device_pci_bus_id == b.info.device_pci_bus_id
            });
            let count = found.len();
            let mut found = visible::select(found, |adapter| {
                adapter.is_nvidia().then(|| adapter.info.device_pci_bus_id.clone())
            });
            found.sort_by_key(|adapter| {
                (adapter.is_software(), adapter.info.device_type != wgpu::DeviceType::DiscreteGpu)
            });
            let hidden = count - found.len();
            (found, hidden)
        });
        (&FOUND.0, FOUND.1)
    }

    /// Several graphics APIs may reach one card, so only the first that reaches any is used.
    fn of_best_api() -> Vec<Self> {
        let mut software = Vec::new();
        for api in [
            wgpu::Backends::METAL,
            wgpu::Backends::VULKAN,
            wgpu::Backends::DX12,
            wgpu::Backends::GL,
        ] {
            let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
                backends: api,
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            });
            let describe = |adapter: wgpu::Adapter| Self {
                instance: instance.clone(),
                info: adapter.get_info(),
                adapter,
                opened: OnceLock::new(),
            };
            let found: Vec<_> =
                block_on(instance.enumerate_adapters(api)).into_iter().map(describe).collect();
            if !found.iter().all(Self::is_software) {
                return found;
            }
            if software.is_empty() {
                software = found;
            }
        }
        software
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The graphics API, and the driver with its version.
    pub fn driver(&self) -> String {
        let wgpu::AdapterInfo { backend, driver, driver_info, .. } = &self.info;
        format!("{backend}, {driver} {driver_info}").trim_end_matches([',', ' ']).into()
    }

    pub fn is_nvidia(&self) -> bool {
        self.info.vendor == 0x10de
    }

    pub fn is_software(&self) -> bool {
        // OpenGL drivers give no kind.
        let name = self.info.name.to_lowercase();
        self.info.device_type == wgpu::DeviceType::Cpu
            || ["llvmpipe", "softpipe", "swiftshader", "basic render"]
                .iter()
                .any(|known| name.contains(known))
    }

    /// The device, which every caller shares.
    pub fn open(&self) -> Result<Arc<Gpu>> {
        let opened = self.opened.get_or_init(|| Ok(Arc::new(self.open_another()?.0)));
        opened.clone().map_err(|cause| {
            Error::of_kind(ErrorKind::Device, format!("cannot open {}: {cause}", self.name()), None)
        })
    }

    /// A device of its own.
    pub(super) fn open_another(&self) -> Result<(Gpu, wgpu::Device), String> {
        let unwanted =
            wgpu::Features::MAPPABLE_PRIMARY_BUFFERS | wgpu::Features::all_experimental_mask();
        let request = self.adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: self.adapter.features() - unwanted,
            required_limits: self.adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        });
        let (device, queue) = block_on(request).map_err(|cause| cause.to_string())?;
        let setup = WgpuSetup {
            instance: self.instance.clone(),
            adapter: self.adapter.clone(),
            device: device.clone(),
            queue,
            backend: self.info.backend,
        };
        let registered = RuntimeOptions::try_default()
            .and_then(|options| try_init_device(setup, options))
            .map_err(|cause| cause.to_string())?;
        let busy = if self.is_software() { THREADS_TO_FILL_A_CPU } else { THREADS_TO_FILL_A_CARD };
        Ok((Gpu::new(self.name(), busy, registered, &device), device))
    }
}

/// Why the system has NVIDIA cards that are not listed, if it has.
pub(crate) fn unseen_cards() -> Option<&'static str> {
    let (adapters, hidden) = Adapter::all();
    let has_driver =
        ["/dev/nvidiactl", "/proc/driver/nvidia"].iter().any(|path| Path::new(path).exists());
    if hidden > 0 {
        Some("CUDA_VISIBLE_DEVICES hides some cards")
    } else if has_driver && !adapters.iter().any(Adapter::is_nvidia) {
        Some(
            "this machine has an NVIDIA driver that Vulkan does not reach: install libvulkan1, and start \
             a container with NVIDIA_DRIVER_CAPABILITIES=all or point VK_DRIVER_FILES at nvidia_icd.json",
        )
    } else {
        None
    }
}
