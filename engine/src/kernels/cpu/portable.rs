//! Floats on any processor, for the recurrence where candle computes the rest.

use crate::kernels::simd::Floats;

/// Plain arithmetic on arrays, in which each "register" is one float.
#[derive(Clone, Copy)]
pub struct Portable;

impl Floats for Portable {
    type F32s = [f32; 16];

    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn load(self, values: &[f32; 16]) -> [f32; 16] {
        *values
    }

    fn store(self, x: [f32; 16]) -> [f32; 16] {
        x
    }

    by_register! {
        fn add(a, b: F32s) -> F32s = a + b;
        fn sub(a, b: F32s) -> F32s = a - b;
        fn mul(a, b: F32s) -> F32s = a * b;
        fn div(a, b: F32s) -> F32s = a / b;
        fn max(a, b: F32s) -> F32s = if a > b { a } else { b };
        fn min(a, b: F32s) -> F32s = if a < b { a } else { b };
        fn fma(a, b, c: F32s) -> F32s = a * b + c;
        fn to_exponent(x: F32s) -> F32s = f32::from_bits(x.to_bits() << 23);
        fn unless_below(value, x, least: F32s) -> F32s = if x < least { 0.0 } else { value };
    }
}
