//! Arm with NEON's dot product, and with its 8-bit matrix product where `I8MM`.
//!
//! Stable Rust has no intrinsics for those two, so they are assembly.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;
use half::f16;

use crate::kernels::simd::{self, Floats, Four, Lanes, Simd, each};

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
    type F = [float32x4_t; 4];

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
        fn load(&[f32; 16]) -> Self::F;
        fn store(; Self::F) -> [f32; 16];
    }

    by_register! {
        fn add(a, b: F) -> F = vaddq_f32(a, b);
        fn sub(a, b: F) -> F = vsubq_f32(a, b);
        fn mul(a, b: F) -> F = vmulq_f32(a, b);
        fn div(a, b: F) -> F = vdivq_f32(a, b);
        fn max(a, b: F) -> F = vmaxq_f32(a, b);
        fn min(a, b: F) -> F = vminq_f32(a, b);
        fn fma(a, b, c: F) -> F = vfmaq_f32(c, a, b);
        fn raise(x: F) -> F = vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
        fn unless_below(value, x, least: F) -> F = vbslq_f32(vcltq_f32(x, least), vdupq_n_f32(0.0), value);
    }
}

impl<const I8MM: bool> Simd for Neon<I8MM> {
    type I = [int32x4_t; 4];

    reinterpret! {
        fn lanes(&Lanes) -> Self::I;
    }

    by_register! {
        fn and(a, b: I) -> I = vandq_s32(a, b);
        fn or(a, b: I) -> I = vorrq_s32(a, b);
        fn shift_left(x, by: I) -> I = vshlq_s32(x, by);
        fn shift_right(x, by: I) -> I = vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(x), vnegq_s32(by)));
        fn floats(x: I) -> F = vcvtq_f32_s32(x);
        fn dot(sums, weights, x: I) -> I = sdot(sums, weights, x);
        fn dot_signed(sums, weights, x: I) -> I = sdot(sums, weights, x);
        fn add_scaled(totals, partial, steps: I) -> I = vmlaq_s32(totals, partial, steps);
    }

    #[inline(always)]
    fn fetch(self, address: *const u8) {
        // SAFETY: it is a hint, and never faults.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
        }
    }

    #[inline(always)]
    fn halves(self, values: &[f16; 16]) -> Self::F {
        let fours: [[u16; 4]; 4] = cast(*values);
        // SAFETY: each load reads the four values of its own array.
        each(|four| unsafe { vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(fours[four].as_ptr()))) })
    }

    #[inline(always)]
    fn round(self, x: Self::F) -> [i8; 16] {
        // SAFETY: every Arm processor has these instructions, and any bits are valid bytes.
        unsafe {
            let short = |register: usize| vmovn_s32(vcvtnq_s32_f32(x[register]));
            let bytes = |first| vmovn_s16(vcombine_s16(short(first), short(first + 1)));
            std::mem::transmute::<int8x16_t, [i8; 16]>(vcombine_s8(bytes(0), bytes(2)))
        }
    }

    #[inline(always)]
    fn steps(self, steps: &[i8; 16]) -> Self::I {
        self.lanes(&each(|lane| i32::from(steps[lane]) as u32))
    }

    #[inline(always)]
    fn add_pairs(self, totals: Self::I, factors: &[[u8; 2]; 16], pair: i32) -> Self::I {
        // SAFETY: the load reads the 32 bytes of `factors`.
        unsafe {
            let uint8x16x2_t(firsts, seconds) = vld2q_u8(factors.as_ptr().cast());
            let add = |totals: Self::I, factors, by: i16| {
                let low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(factors)));
                let high = vreinterpretq_s16_u16(vmovl_high_u8(factors));
                [
                    vmlal_n_s16(totals[0], vget_low_s16(low), by),
                    vmlal_high_n_s16(totals[1], low, by),
                    vmlal_n_s16(totals[2], vget_low_s16(high), by),
                    vmlal_high_n_s16(totals[3], high, by),
                ]
            };
            add(
                add(totals, firsts, pair as i16),
                seconds,
                (pair >> 16) as i16,
            )
        }
    }

    /// The matrix product takes eight weights of two rows and of two tokens. So neighbouring fours are
    /// zipped, and the sums of a pair of tokens are unzipped at the end.
    #[inline(always)]
    fn dots<const SIGNED: bool, const G: usize, const P: usize, const M: usize>(
        self,
        start: [i32; M],
        weights: impl Fn(usize, usize) -> Self::I,
        x: [&[Four; G]; M],
    ) -> [[Self::I; P]; M] {
        if !I8MM || !M.is_multiple_of(2) {
            return simd::dots::<Self, SIGNED, G, P, M>(self, start, weights, x);
        }
        let mut sums = [[self.spread(0); P]; M];
        // SAFETY: `self` proves that the instructions exist, and each load reads two of a token's `G` fours.
        unsafe {
            for tile in 0..P {
                for token in 0..M {
                    let pair = token / 2 * 2;
                    sums[token][tile] =
                        [vzip1q_s32(vdupq_n_s32(start[pair]), vdupq_n_s32(start[pair + 1])); 4];
                }
                for four in (0..G / 2).map(|eight| 2 * eight) {
                    let (first, second) = (weights(tile, four), weights(tile, four + 1));
                    for pair in (0..M / 2).map(|pair| 2 * pair) {
                        let eight =
                            |token: usize| vld1_s8(x[token][four..four + 2].as_ptr().cast());
                        let both = vreinterpretq_s32_s8(vcombine_s8(eight(pair), eight(pair + 1)));
                        for register in 0..4 {
                            let (a, b) = (first[register], second[register]);
                            for (at, rows) in
                                [(pair, vzip1q_s32(a, b)), (pair + 1, vzip2q_s32(a, b))]
                            {
                                sums[at][tile][register] =
                                    smmla(sums[at][tile][register], rows, both);
                            }
                        }
                    }
                }
                for pair in (0..M / 2).map(|pair| 2 * pair) {
                    let (low, high) = (sums[pair][tile], sums[pair + 1][tile]);
                    sums[pair][tile] = each(|register| vuzp1q_s32(low[register], high[register]));
                    sums[pair + 1][tile] =
                        each(|register| vuzp2q_s32(low[register], high[register]));
                }
            }
        }
        sums
    }
}

#[target_feature(enable = "dotprod")]
#[inline]
fn sdot(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack))
    };
    sums
}

#[target_feature(enable = "i8mm")]
#[inline]
fn smmla(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("smmla {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack))
    };
    sums
}
