//! Arm with NEON's dot product, and with its 8-bit matrix product where `I8MM`.
//!
//! Stable Rust has no intrinsics for those two, so they are assembly.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;
use half::f16;

use crate::kernels::simd::{self, Floats, Four, Lanes, Simd, array_of};

/// Proof that the processor has these instructions, since only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Neon<const I8MM: bool>(());

impl<const I8MM: bool> Neon<I8MM> {
    pub fn detect() -> Option<Self> {
        let found = is_aarch64_feature_detected!("dotprod")
            && (!I8MM || is_aarch64_feature_detected!("i8mm"));
        found.then_some(Self(()))
    }

    pub fn name(self) -> &'static str {
        if I8MM { "NEON with i8mm" } else { "NEON" }
    }
}

impl<const I8MM: bool> Floats for Neon<I8MM> {
    type F32s = [float32x4_t; 4];

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "dotprod")]
        fn with_dot<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "dotprod,i8mm")]
        fn with_i8mm<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            if I8MM {
                with_i8mm(work)
            } else {
                with_dot(work)
            }
        }
    }

    reinterpret! {
        fn load(&[f32; 16]) -> Self::F32s;
        fn store(; Self::F32s) -> [f32; 16];
    }

    by_register! {
        fn add(a, b: F32s) -> F32s = vaddq_f32(a, b);
        fn sub(a, b: F32s) -> F32s = vsubq_f32(a, b);
        fn mul(a, b: F32s) -> F32s = vmulq_f32(a, b);
        fn div(a, b: F32s) -> F32s = vdivq_f32(a, b);
        fn max(a, b: F32s) -> F32s = vmaxq_f32(a, b);
        fn min(a, b: F32s) -> F32s = vminq_f32(a, b);
        fn fma(a, b, c: F32s) -> F32s = vfmaq_f32(c, a, b);
        fn to_exponent(x: F32s) -> F32s =
            vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
        fn unless_below(value, x, least: F32s) -> F32s =
            vbslq_f32(vcltq_f32(x, least), vdupq_n_f32(0.0), value);
    }
}

impl<const I8MM: bool> Simd for Neon<I8MM> {
    type I32s = [int32x4_t; 4];

    reinterpret! {
        fn load_ints(&Lanes) -> Self::I32s;
    }

    by_register! {
        fn and(a, b: I32s) -> I32s = vandq_s32(a, b);
        fn or(a, b: I32s) -> I32s = vorrq_s32(a, b);
        fn shift_left(x, by: I32s) -> I32s = vshlq_s32(x, by);
        fn shift_right(x, by: I32s) -> I32s =
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(x), vnegq_s32(by)));
        fn to_floats(x: I32s) -> F32s = vcvtq_f32_s32(x);
        fn dot(sums, weights, x: I32s) -> I32s = sdot(sums, weights, x);
        fn dot_signed(sums, weights, x: I32s) -> I32s = sdot(sums, weights, x);
        fn add_scaled(totals, partial, sub_scales: I32s) -> I32s =
            vmlaq_s32(totals, partial, sub_scales);
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: it is a hint, and never faults.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
        }
    }

    #[inline(always)]
    fn load_f16(self, values: &[f16; 16]) -> Self::F32s {
        let fours: [[u16; 4]; 4] = cast(*values);
        // SAFETY: each load reads the four values of its own array.
        array_of(|four| unsafe {
            vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(fours[four].as_ptr())))
        })
    }

    #[inline(always)]
    fn round(self, x: Self::F32s) -> [i8; 16] {
        // SAFETY: every Arm processor has these instructions, and any bits are valid bytes.
        unsafe {
            let low = vcombine_s16(
                vmovn_s32(vcvtnq_s32_f32(x[0])),
                vmovn_s32(vcvtnq_s32_f32(x[1])),
            );
            let high = vcombine_s16(
                vmovn_s32(vcvtnq_s32_f32(x[2])),
                vmovn_s32(vcvtnq_s32_f32(x[3])),
            );
            std::mem::transmute::<int8x16_t, [i8; 16]>(vcombine_s8(vmovn_s16(low), vmovn_s16(high)))
        }
    }

    #[inline(always)]
    fn load_scales(self, sub_scales: &[i8; 16]) -> Self::I32s {
        self.load_ints(&array_of(|lane| i32::from(sub_scales[lane]) as u32))
    }

    #[inline(always)]
    fn add_pairs(self, totals: Self::I32s, factors: &[[u8; 2]; 16], pair: i32) -> Self::I32s {
        // SAFETY: the load reads the 32 bytes of `factors`.
        unsafe {
            let uint8x16x2_t(firsts, seconds) = vld2q_u8(factors.as_ptr().cast());
            let totals = add_times(totals, firsts, pair as i16);
            add_times(totals, seconds, (pair >> 16) as i16)
        }
    }

    /// The matrix product takes eight weights of two rows and of two tokens. So neighbouring fours
    /// are zipped, and the sums of a pair of tokens are unzipped at the end.
    #[inline(always)]
    fn dots<const SIGNED: bool, const FOURS: usize, const TILES: usize, const TOKENS: usize>(
        self,
        start: [i32; TOKENS],
        weights: impl Fn(usize, usize) -> Self::I32s,
        x: [&[Four; FOURS]; TOKENS],
    ) -> [[Self::I32s; TILES]; TOKENS] {
        if !I8MM || !TOKENS.is_multiple_of(2) {
            return simd::dots::<Self, SIGNED, FOURS, TILES, TOKENS>(self, start, weights, x);
        }
        let mut sums = [[self.splat_int(0); TILES]; TOKENS];
        // SAFETY: `self` proves that the instructions exist, and each load reads two of a token's
        // `FOURS` fours.
        unsafe {
            for tile in 0..TILES {
                for token in 0..TOKENS {
                    // Until they are unzipped, a pair's two vectors both hold sums of its two
                    // tokens in turn. The first has rows 0 and 1 of each register, and the second
                    // rows 2 and 3.
                    let pair = token / 2 * 2;
                    sums[token][tile] =
                        [vzip1q_s32(vdupq_n_s32(start[pair]), vdupq_n_s32(start[pair + 1])); 4];
                }
                for four in (0..FOURS / 2).map(|eight| 2 * eight) {
                    let first = weights(tile, four);
                    let second = weights(tile, four + 1);
                    for pair in (0..TOKENS / 2).map(|pair| 2 * pair) {
                        let even = vld1_s8(x[pair][four..four + 2].as_ptr().cast());
                        let odd = vld1_s8(x[pair + 1][four..four + 2].as_ptr().cast());
                        let both = vreinterpretq_s32_s8(vcombine_s8(even, odd));
                        for register in 0..4 {
                            let upper_rows = vzip1q_s32(first[register], second[register]);
                            let lower_rows = vzip2q_s32(first[register], second[register]);
                            let upper = &mut sums[pair][tile][register];
                            *upper = smmla(*upper, upper_rows, both);
                            let lower = &mut sums[pair + 1][tile][register];
                            *lower = smmla(*lower, lower_rows, both);
                        }
                    }
                }
                for pair in (0..TOKENS / 2).map(|pair| 2 * pair) {
                    let low = sums[pair][tile];
                    let high = sums[pair + 1][tile];
                    sums[pair][tile] =
                        array_of(|register| vuzp1q_s32(low[register], high[register]));
                    sums[pair + 1][tile] =
                        array_of(|register| vuzp2q_s32(low[register], high[register]));
                }
            }
        }
        sums
    }
}

/// Adds `by` × each of the 16 `factors` to its lane of `totals`.
#[inline(always)]
fn add_times(totals: [int32x4_t; 4], factors: uint8x16_t, by: i16) -> [int32x4_t; 4] {
    // SAFETY: every Arm processor has these instructions.
    unsafe {
        let low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(factors)));
        let high = vreinterpretq_s16_u16(vmovl_high_u8(factors));
        [
            vmlal_n_s16(totals[0], vget_low_s16(low), by),
            vmlal_high_n_s16(totals[1], low, by),
            vmlal_n_s16(totals[2], vget_low_s16(high), by),
            vmlal_high_n_s16(totals[3], high, by),
        ]
    }
}

/// Adds to each lane of `sums` the dot product of that lane's four signed bytes in `a` and in `b`.
#[target_feature(enable = "dotprod")]
#[inline]
fn sdot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack))
    };
    sums
}

/// Adds a · bᵀ to the 2 × 2 matrix `sums`, where `a` and `b` each hold two rows of eight signed
/// bytes.
#[target_feature(enable = "i8mm")]
#[inline]
fn smmla(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("smmla {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack))
    };
    sums
}
