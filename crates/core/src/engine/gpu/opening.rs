//! Opening a device on an adapter, with the shader language that suits it.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use burn_backend::Device;
use burn_cubecl::{
    CubeDevice,
    cubecl::{
        WgpuCompilationOptions,
        client::Client,
        features::{Features, TypeUsage},
        future::block_on,
        ir::{AddressType, ElemType, FloatKind, IntKind, UIntKind},
        server::ServerUtilities,
        wgpu::{
            AutoCompiler, RuntimeOptions, WgpuDevice, WgpuDeviceKind, WgpuServer, WgpuSetup,
            try_init_device, wgpu,
        },
    },
};
use cubecl_server::{allocator::ContiguousMemoryLayoutPolicy, logging::ServerLogger};

/// What CubeCL calls a runtime that compiles to WGSL.
pub(super) const WGSL: &str = "wgpu<wgsl>";

/// What a device's work is cut to fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// About the number of threads that fill it.
    pub busy: usize,
    /// The most multiply-adds in a part of a batch. A system resets a device that is held for too
    /// long, which on Windows is 2 seconds, and several parts may go in one submission.
    pub work: usize,
}

impl Capacity {
    pub const CARD: Self = Self { busy: 1 << 15, work: 200_000_000_000 };
    pub const INTEGRATED: Self = Self { work: 15_000_000_000, ..Self::CARD };
    pub const SOFTWARE: Self = Self { busy: 16, ..Self::INTEGRATED };
}

/// All that it takes to open a device, as often as a fresh one is needed.
#[derive(Clone, Debug)]
pub(crate) struct Opener {
    pub instance: wgpu::Instance,
    pub adapter: wgpu::Adapter,
    pub limits: wgpu::Limits,
    pub capacity: Capacity,
    pub spirv: bool,
}

impl Opener {
    /// SPIR-V crashes some older drivers, so it is used only where it reaches tensor cores.
    pub fn takes_spirv(adapter: &wgpu::Adapter) -> bool {
        let refused =
            std::env::var("MINOLAB_SHADERS").is_ok_and(|name| name.eq_ignore_ascii_case("wgsl"));
        cfg!(feature = "spirv")
            && !refused
            && adapter.get_info().backend == wgpu::Backend::Vulkan
            && adapter.features().contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
    }

    pub(super) fn open(&self) -> Result<(CubeDevice, wgpu::Device), String> {
        super::cache::keep_tuning();
        #[cfg(feature = "spirv")]
        if self.spirv {
            let request = burn_cubecl::cubecl::wgpu::vulkan::try_request_vulkan_device;
            if let Some(opened) = block_on(request(&self.adapter)).map_err(text)? {
                let setup = self.setup(opened);
                let registered = try_init_device(setup.clone(), options()?).map_err(text)?;
                return Ok((CubeDevice::Wgpu(registered), setup.device));
            }
        }
        let unwanted =
            wgpu::Features::MAPPABLE_PRIMARY_BUFFERS | wgpu::Features::all_experimental_mask();
        let request = self.adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: self.adapter.features() - unwanted,
            required_limits: self.limits.clone(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        });
        let setup = self.setup(block_on(request).map_err(text)?);
        let usual = CubeDevice::Wgpu(try_init_device(setup.clone(), options()?).map_err(text)?);
        let device = match usual.client() {
            client if client.name() == "wgpu<spirv>" => register_for_wgsl(&setup, &client)?,
            _ => usual,
        };
        Ok((device, setup.device))
    }

    fn setup(&self, (device, queue): (wgpu::Device, wgpu::Queue)) -> WgpuSetup {
        let (instance, adapter) = (self.instance.clone(), self.adapter.clone());
        WgpuSetup { backend: adapter.get_info().backend, instance, adapter, device, queue }
    }
}

fn text(cause: impl ToString) -> String {
    cause.to_string()
}

fn options() -> Result<RuntimeOptions, String> {
    RuntimeOptions::try_default().map_err(text)
}

/// Once any crate in a build turns on Burn's `vulkan` feature, CubeCL takes SPIR-V on every Vulkan
/// adapter, and has no switch for it. This registers the device again, as CubeCL would without that
/// feature.
fn register_for_wgsl(setup: &WgpuSetup, usual: &Client) -> Result<CubeDevice, String> {
    // CubeCL numbers its own from 0.
    static NUMBER: AtomicU32 = AtomicU32::new(u16::MAX as u32);
    let device = WgpuDevice::new(WgpuDeviceKind::Existing(NUMBER.fetch_sub(1, Ordering::Relaxed)));

    let (mut properties, limits) = (usual.properties().clone(), setup.device.limits());
    properties.features = Features::default();
    properties.hardware.max_vector_size = 4;
    properties.hardware.min_tensor_cores_dim = None;
    properties.memory.max_page_size =
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
    properties.register_address_type(AddressType::U32);
    let half = setup.device.features().contains(wgpu::Features::SHADER_F16);
    let types = [ElemType::Index, ElemType::Bool, UIntKind::U32.into(), IntKind::I32.into()];
    let floats = [FloatKind::F32].into_iter().chain(half.then_some(FloatKind::F16));
    for own in types.into_iter().chain(floats.map(ElemType::Float)) {
        properties.register_type_usage(own, TypeUsage::all());
    }

    let (memory, timing, options) =
        (properties.memory.clone(), properties.timing_method, options()?);
    let mut service = usual.service_id();
    service.device = device.to_id();
    let (utilities, captures) = ServerUtilities::init(
        service,
        WGSL,
        properties,
        usual.target_properties().clone(),
        Arc::new(ServerLogger::default()),
        ContiguousMemoryLayoutPolicy::new(memory.alignment as usize),
    );
    let server = WgpuServer::<AutoCompiler>::new(
        memory,
        options.memory_config,
        WgpuCompilationOptions::default(),
        setup.device.clone(),
        setup.queue.clone(),
        options.tasks_max,
        setup.backend,
        timing,
        utilities,
        captures,
    );
    Client::try_init(device.to_id(), server).map_err(|cause| format!("{cause:?}"))?;
    Ok(CubeDevice::Wgpu(device))
}
