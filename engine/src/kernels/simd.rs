//! What the kernels need of a processor, as operations on vectors of 16 lanes.
//!
//! The methods take `self`, since a value of such a type proves that its instructions exist. The
//! kernels pass it along as `simd`.

use half::f16;

/// One vector in memory, with four bytes in each lane.
pub type Lanes = [u32; 16];
/// The four values of a token that meet a lane's four weights.
pub type Four = [i8; 4];

/// Makes an array of `item(index)`, like `std::array::from_fn`, which is not sure to be inlined.
#[inline(always)]
pub fn array_of<T: Copy, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for index in 1..N {
        items[index] = item(index);
    }
    items
}

/// Arithmetic on vectors of floats, lane by lane.
pub trait Floats: Copy + Send + Sync {
    /// A vector of 16 floats, in registers.
    type F32s: Copy;

    /// Runs `work` with this processor's instructions.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    fn load(self, values: &[f32; 16]) -> Self::F32s;
    fn store(self, x: Self::F32s) -> [f32; 16];
    fn add(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn sub(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn mul(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn div(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn max(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    fn min(self, a: Self::F32s, b: Self::F32s) -> Self::F32s;
    /// a × b + c.
    fn fma(self, a: Self::F32s, b: Self::F32s, c: Self::F32s) -> Self::F32s;
    /// Shifts each lane's lowest bits into its exponent, so that a biased `n` there becomes 2ⁿ.
    fn to_exponent(self, x: Self::F32s) -> Self::F32s;
    /// `value`, or 0 where `x` is below `least`.
    fn unless_below(self, value: Self::F32s, x: Self::F32s, least: Self::F32s) -> Self::F32s;

    /// A vector with `value` in every lane.
    #[inline(always)]
    fn splat(self, value: f32) -> Self::F32s {
        self.load(&[value; 16])
    }

    /// e^x = 2^n × e^r, with a Taylor series for the small rest r. It is 0 below `least`, which is
    /// at least −87.
    #[inline(always)]
    fn exp(self, x: Self::F32s, least: f32) -> Self::F32s {
        // Adding this rounds to a whole number, and leaves it in the lowest bits with the
        // exponent's bias.
        const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
        // Outside these bounds, 2ⁿ has no exponent in an f32.
        let bounded = self.min(self.splat(88.0), self.max(self.splat(least), x));
        let shifted = self.fma(
            bounded,
            self.splat(std::f32::consts::LOG2_E),
            self.splat(ROUNDER),
        );
        let rest = self.fma(
            self.sub(shifted, self.splat(ROUNDER)),
            self.splat(-std::f32::consts::LN_2),
            bounded,
        );
        let mut series = self.splat(1.0 / 720.0);
        for factor in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = self.fma(series, rest, self.splat(factor));
        }
        self.unless_below(
            self.mul(series, self.to_exponent(shifted)),
            x,
            self.splat(least),
        )
    }

    /// `value` × sigmoid(`x`). With `x` for both, that is SiLU.
    #[inline(always)]
    fn times_sigmoid(self, value: Self::F32s, x: Self::F32s) -> Self::F32s {
        self.div(
            value,
            self.add(
                self.splat(1.0),
                self.exp(self.sub(self.splat(0.0), x), -87.0),
            ),
        )
    }

    /// The largest of the lanes.
    #[inline(always)]
    fn largest(self, x: Self::F32s) -> f32 {
        fold(self.store(x), |a, b| if a > b { a } else { b })
    }

    /// The sum of the lanes.
    #[inline(always)]
    fn total(self, x: Self::F32s) -> f32 {
        fold(self.store(x), |a, b| a + b)
    }
}

/// Joins 16 values in a fixed tree, which is quick and rounds alike on every processor.
#[inline(always)]
fn fold(values: [f32; 16], join: impl Fn(f32, f32) -> f32) -> f32 {
    let eight: [_; 8] = array_of(|lane| join(values[lane], values[lane + 8]));
    let four: [_; 4] = array_of(|lane| join(eight[lane], eight[lane + 4]));
    join(join(four[0], four[2]), join(four[1], four[3]))
}

/// Quantized products, and 16-bit floats.
///
/// A lane holds a *partial sum* between `dots` and `add_scaled`: one of 32 bits, or, where
/// `HAS_SHORT_SUMS`, two of 16 bits that may wrap on the way.
pub trait Simd: Floats {
    /// A vector of 16 integers of 32 bits, in registers.
    type I32s: Copy;

    /// Whether a partial sum is two of 16 bits, which limits how many products it can take.
    const HAS_SHORT_SUMS: bool = false;
    /// Whether 16 vectors of sums fit in the registers beside what is added to them, and not only
    /// 4.
    const IS_WIDE: bool = false;
    /// In how many places at once weights are best read.
    const STREAMS: usize = 1;
    /// What a signed `dot` adds to each weight, and its caller takes off again.
    const SIGNED_BIAS: i32 = 0;

    /// Starts to bring a line of memory into the cache. Any address will do.
    fn prefetch(self, address: *const u8);

    /// The same for a line that is used soon, and only once.
    #[inline(always)]
    fn prefetch_once(self, address: *const u8) {
        self.prefetch(address);
    }

    /// Loads a vector of integers.
    fn load_ints(self, lanes: &Lanes) -> Self::I32s;
    fn and(self, a: Self::I32s, b: Self::I32s) -> Self::I32s;
    fn or(self, a: Self::I32s, b: Self::I32s) -> Self::I32s;
    fn shift_left(self, x: Self::I32s, by: Self::I32s) -> Self::I32s;
    fn shift_right(self, x: Self::I32s, by: Self::I32s) -> Self::I32s;
    /// Converts each lane's integer to a float.
    fn to_floats(self, x: Self::I32s) -> Self::F32s;
    /// Loads 16 f16, and widens them.
    fn load_f16(self, values: &[f16; 16]) -> Self::F32s;
    /// Rounds each lane to the nearest integer, which must fit in a byte.
    fn round(self, x: Self::F32s) -> [i8; 16];

    /// Adds each lane's four products to its partial sum. Weights are below 64.
    fn dot(self, sums: Self::I32s, weights: Self::I32s, x: Self::I32s) -> Self::I32s;
    /// The same for weights of any signed byte, with sums of 32 bits.
    fn dot_signed(self, sums: Self::I32s, weights: Self::I32s, x: Self::I32s) -> Self::I32s;
    /// Loads a factor for each lane, in the form that `add_scaled` wants.
    fn load_scales(self, sub_scales: &[i8; 16]) -> Self::I32s;
    /// Adds each lane's partial sum, times its factor, to its total of 32 bits.
    fn add_scaled(
        self,
        totals: Self::I32s,
        partial: Self::I32s,
        sub_scales: Self::I32s,
    ) -> Self::I32s;
    /// Adds the products of each lane's two `factors` with the two 16-bit halves of `pair`.
    fn add_pairs(self, totals: Self::I32s, factors: &[[u8; 2]; 16], pair: i32) -> Self::I32s;

    /// A vector of integers with `value` in every lane.
    #[inline(always)]
    fn splat_int(self, value: i32) -> Self::I32s {
        self.load_ints(&[value as u32; 16])
    }

    /// The `count` bits of each byte that start at bit `from`, moved to bit `to`.
    #[inline(always)]
    fn bits(self, lanes: &Lanes, from: usize, count: usize, to: usize) -> Self::I32s {
        let x = self.load_ints(lanes);
        let by = self.splat_int(from.abs_diff(to) as i32);
        let moved = if from < to {
            self.shift_left(x, by)
        } else {
            self.shift_right(x, by)
        };
        let mask = i32::from_le_bytes([((1 << count) - 1) << to; 4]);
        self.and(moved, self.splat_int(mask))
    }

    /// The partial sum that `x` has with weights that all are `weight`.
    #[inline(always)]
    fn constant_dot(self, x: &[Four], weight: i32) -> i32 {
        if !Self::HAS_SHORT_SUMS {
            return weight * sum(x);
        }
        // One short sum takes the first two products of each four, and the other the last two.
        let mut first = 0;
        let mut second = 0;
        for four in x {
            first += i32::from(four[0]) + i32::from(four[1]);
            second += i32::from(four[2]) + i32::from(four[3]);
        }
        (weight * first) & 0xFFFF | (weight * second) << 16
    }

    /// The partial sums of `TOKENS` tokens with `TILES` tiles, over `FOURS` fours, by token and
    /// tile. Each token's sums begin at its `start`. `weights` unpacks a four, given the tile and
    /// the four.
    #[inline(always)]
    fn dots<const SIGNED: bool, const FOURS: usize, const TILES: usize, const TOKENS: usize>(
        self,
        start: [i32; TOKENS],
        weights: impl Fn(usize, usize) -> Self::I32s,
        x: [&[Four; FOURS]; TOKENS],
    ) -> [[Self::I32s; TILES]; TOKENS] {
        dots::<Self, SIGNED, FOURS, TILES, TOKENS>(self, start, weights, x)
    }
}

/// The default of [`Simd::dots`], apart so that a processor that overrides it can fall back on it.
#[inline(always)]
pub fn dots<
    S: Simd,
    const SIGNED: bool,
    const FOURS: usize,
    const TILES: usize,
    const TOKENS: usize,
>(
    simd: S,
    start: [i32; TOKENS],
    weights: impl Fn(usize, usize) -> S::I32s,
    x: [&[Four; FOURS]; TOKENS],
) -> [[S::I32s; TILES]; TOKENS] {
    let mut sums = [[simd.splat_int(0); TILES]; TOKENS];
    for token in 0..TOKENS {
        sums[token] = [simd.splat_int(start[token]); TILES];
    }
    for four in 0..FOURS {
        let mut unpacked = [simd.splat_int(0); TILES];
        for tile in 0..TILES {
            unpacked[tile] = weights(tile, four);
        }
        for token in 0..TOKENS {
            // Every row meets the same four values, so they go into every lane.
            let x = simd.splat_int(bytemuck::cast(x[token][four]));
            for tile in 0..TILES {
                let sum = sums[token][tile];
                let weights = unpacked[tile];
                sums[token][tile] = if SIGNED {
                    simd.dot_signed(sum, weights, x)
                } else {
                    simd.dot(sum, weights, x)
                };
            }
        }
    }
    sums
}

/// The sum of `x`. Its values are added as unsigned bytes, for which processors have an
/// instruction.
#[inline(always)]
pub fn sum(x: &[Four]) -> i32 {
    let mut total = 0;
    for &value in x.as_flattened() {
        total += i32::from(value as u8 ^ 128) - 128;
    }
    total
}
