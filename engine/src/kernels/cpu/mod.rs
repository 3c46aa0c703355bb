//! The processors that have kernels, found at run time.

/// Defines methods that apply one instruction to each register of their vectors.
macro_rules! by_register {
    ($(fn $name:ident($($argument:ident),+: $kind:ident) -> $result:ident = $instruction:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$kind),+) -> Self::$result {
            crate::kernels::simd::each(#[inline(always)] |register| {
                $(let $argument = $argument[register];)+
                #[allow(unused_unsafe)]
                // SAFETY: `self` proves that the instructions exist.
                unsafe { $instruction }
            })
        }
    )*};
}

/// Defines a method that takes 64 bytes for another type.
macro_rules! reinterpret {
    ($(fn $name:ident($(&$from:ty)? $(; $owned:ty)?) -> $to:ty;)*) => {$(
        #[inline(always)]
        fn $name(self, $(&x: &$from)? $(x: $owned)?) -> $to {
            // SAFETY: both types are plain numbers, for which any bits are valid.
            unsafe { std::mem::transmute::<$($from)? $($owned)?, $to>(x) }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;

#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(super) Kind);

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    I8mm(neon::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<false>),
}

/// Compiles `$body` for each kind of processor, with `$s` as its instructions.
macro_rules! on {
    ($cpu:expr, $s:ident => $body:expr) => {
        match $cpu.0 {
            #[cfg(target_arch = "x86_64")]
            crate::kernels::cpu::Kind::Avx512($s) => $body,
            #[cfg(target_arch = "x86_64")]
            crate::kernels::cpu::Kind::Avx2($s) => $body,
            #[cfg(target_arch = "aarch64")]
            crate::kernels::cpu::Kind::I8mm($s) => $body,
            #[cfg(target_arch = "aarch64")]
            crate::kernels::cpu::Kind::Neon($s) => $body,
        }
    };
}
pub(super) use on;

impl Cpu {
    /// The sets of instructions that this processor has, the fastest first.
    pub fn found() -> impl Iterator<Item = Self> {
        let kinds: [Option<Kind>; _] = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Kind::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Kind::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Kind::I8mm),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Kind::Neon),
        ];
        kinds.into_iter().flatten().map(Self)
    }

    pub fn name(self) -> &'static str {
        on!(self, s => s.name())
    }
}
