//! Handing a kernel to CubeCL, by way of the [`cache`].

use std::{
    fmt::Debug,
    hash::Hash,
    sync::{Arc, OnceLock},
};

use burn_cubecl::cubecl::{
    Compiler, WgpuCompilationOptions, prelude::*, server::Handle, wgpu::WgslCompiler,
};

use super::cache;

/// All that a kernel is compiled for.
pub(crate) trait Kernel: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    const NAME: &'static str;
    /// How many of its buffers, which come first, it only reads.
    const READ_ONLY: usize;
    type Buffers<'a>: IntoIterator<Item = &'a Handle>;
    type Numbers: IntoIterator<Item = usize>;

    /// Threads in a workgroup.
    fn threads(&self) -> usize;
    /// Writes its code.
    fn expand(&self, builder: &mut KernelBuilder);
}

pub(crate) struct Compiled<K> {
    kernel: K,
    properties: Arc<DeviceProperties>,
    source: OnceLock<Option<String>>,
}

impl<K: Kernel> Compiled<K> {
    /// Nothing is compiled until the device first meets it.
    pub fn new(kernel: K, client: &Client) -> Self {
        Self { kernel, properties: client.properties_shared(), source: OnceLock::new() }
    }

    pub fn settings(&self) -> KernelSettings {
        let threads = CubeDim::new_1d(self.kernel.threads() as u32);
        KernelSettings::new(threads.into(), ExecutionMode::Unchecked, AddressType::U32)
            .kernel_name(K::NAME)
    }

    fn builder(&self) -> KernelBuilder {
        let mut builder = KernelBuilder::new(self.settings());
        builder.device_properties(&self.properties);
        builder
    }

    fn definition(&self) -> KernelDefinition {
        let mut builder = self.builder();
        self.kernel.expand(&mut builder);
        builder.build()
    }

    /// `None` if it does not compile. CubeCL then tries too, and reports why.
    fn wgsl(&self) -> Option<&String> {
        let compile = || {
            let shader =
                WgslCompiler.compile(self.definition(), &WgpuCompilationOptions::default());
            Some(shader.ok()?.to_string())
        };
        self.source.get_or_init(|| cache::source(&format!("{:?}", self.kernel), compile)).as_ref()
    }
}

impl<K: Kernel> KernelMetadata for Compiled<K> {
    fn name(&self) -> &'static str {
        K::NAME
    }

    fn id(&self) -> KernelId {
        let KernelSettings { cube_dim, execution_mode, .. } = self.settings();
        KernelId::new::<K>().info(self.kernel).cube_dim(cube_dim).mode(execution_mode)
    }

    fn address_type(&self) -> ElemType {
        AddressType::U32.unsigned_type()
    }
}

impl<K: Kernel> CubeKernel for Compiled<K> {
    fn define(&self) -> KernelDefinition {
        if self.wgsl().is_some() { self.builder().build() } else { self.definition() }
    }

    fn source(&self) -> Option<PrecompiledSource> {
        let source = self.wgsl()?.clone();
        Some(PrecompiledSource { source, entrypoint_name: K::NAME.into(), lang: "wgsl" })
    }
}
