//! The processors that have kernels, found at run time.

/// Defines methods that apply one instruction to each register of their vectors.
///
/// A vector of 16 lanes is an array of registers: one with AVX-512, two with AVX2 and four with
/// NEON. In `fn add(a, b: F32s) -> F32s = …`, all the arguments have the associated type `F32s`,
/// and on the right each name stands for one register of its argument.
macro_rules! by_register {
    ($(fn $name:ident($($argument:ident),+: $kind:ident) -> $result:ident = $instruction:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$kind),+) -> Self::$result {
            crate::kernels::simd::array_of(#[inline(always)] |register| {
                $(let $argument = $argument[register];)+
                #[allow(unused_unsafe)]
                // SAFETY: `self` proves that the instructions exist.
                unsafe { $instruction }
            })
        }
    )*};
}

/// Defines methods that take 64 bytes for another type. The argument is written `(&Type)` if it is
/// a reference, and `(; Type)` if it is a value.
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

/// A set of vector instructions that this processor has been found to have.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(super) InstructionSet);

/// The sets of instructions that have kernels. Each holds the proof that it is there.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    I8mm(neon::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<false>),
}

/// Compiles `$body` for each kind of processor, with `$simd` as its instructions.
macro_rules! with_simd {
    ($cpu:expr, $simd:ident => $body:expr) => {
        match $cpu.0 {
            #[cfg(target_arch = "x86_64")]
            crate::kernels::cpu::InstructionSet::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            crate::kernels::cpu::InstructionSet::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            crate::kernels::cpu::InstructionSet::I8mm($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            crate::kernels::cpu::InstructionSet::Neon($simd) => $body,
        }
    };
}
pub(super) use with_simd;

impl Cpu {
    /// The sets of instructions that this processor has, the fastest first.
    pub fn found() -> impl Iterator<Item = Self> {
        let sets: [Option<InstructionSet>; _] = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(InstructionSet::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(InstructionSet::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(InstructionSet::I8mm),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(InstructionSet::Neon),
        ];
        sets.into_iter().flatten().map(Self)
    }

    /// The instructions' name, as `model bench` shows it.
    pub fn name(self) -> &'static str {
        with_simd!(self, simd => simd.name())
    }
}
