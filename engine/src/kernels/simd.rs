//! What the kernels need of a processor. A value of such a type proves that its instructions exist.

use half::f16;

/// Four bytes in each lane.
pub type Lanes = [u32; 16];
/// The four values of a token that meet a lane's four weights.
pub type Four = [i8; 4];

/// Like `std::array::from_fn`, which is not sure to be inlined.
#[inline(always)]
pub fn each<T: Copy, const N: usize>(item: impl Fn(usize) -> T) -> [T; N] {
    let mut items = [item(0); N];
    for index in 1..N {
        items[index] = item(index);
    }
    items
}

pub trait Floats: Copy + Send + Sync {
    /// 16 floats.
    type F: Copy;

    /// Runs `work` with this processor's instructions.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    fn load(self, values: &[f32; 16]) -> Self::F;
    fn store(self, x: Self::F) -> [f32; 16];
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn sub(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    fn div(self, a: Self::F, b: Self::F) -> Self::F;
    fn max(self, a: Self::F, b: Self::F) -> Self::F;
    fn min(self, a: Self::F, b: Self::F) -> Self::F;
    /// a × b + c.
    fn fma(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F;
    /// Moves the lowest bits into the exponent.
    fn raise(self, x: Self::F) -> Self::F;
    /// `value`, or 0 where `x` is below `least`.
    fn unless_below(self, value: Self::F, x: Self::F, least: Self::F) -> Self::F;

    #[inline(always)]
    fn all(self, value: f32) -> Self::F {
        self.load(&[value; 16])
    }

    /// e^x = 2^n × e^r, with a Taylor series for the small rest r. It is 0 below `least`, which is
    /// at least −87.
    #[inline(always)]
    fn exp(self, x: Self::F, least: f32) -> Self::F {
        // Adding this rounds to a whole number, and leaves it in the lowest bits with the exponent's bias.
        const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
        let bounded = self.min(self.all(88.0), self.max(self.all(least), x));
        let shifted = self.fma(
            bounded,
            self.all(std::f32::consts::LOG2_E),
            self.all(ROUNDER),
        );
        let rest = self.fma(
            self.sub(shifted, self.all(ROUNDER)),
            self.all(-std::f32::consts::LN_2),
            bounded,
        );
        let mut series = self.all(1.0 / 720.0);
        for factor in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = self.fma(series, rest, self.all(factor));
        }
        self.unless_below(self.mul(series, self.raise(shifted)), x, self.all(least))
    }

    #[inline(always)]
    fn times_sigmoid(self, value: Self::F, x: Self::F) -> Self::F {
        self.div(
            value,
            self.add(self.all(1.0), self.exp(self.sub(self.all(0.0), x), -87.0)),
        )
    }

    #[inline(always)]
    fn largest(self, x: Self::F) -> f32 {
        fold(self.store(x), |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    fn total(self, x: Self::F) -> f32 {
        fold(self.store(x), |a, b| a + b)
    }
}

#[inline(always)]
fn fold(values: [f32; 16], join: impl Fn(f32, f32) -> f32) -> f32 {
    let eight: [_; 8] = each(|lane| join(values[lane], values[lane + 8]));
    let four: [_; 4] = each(|lane| join(eight[lane], eight[lane + 4]));
    join(join(four[0], four[2]), join(four[1], four[3]))
}

/// Quantized products, and 16-bit floats.
///
/// A lane holds a *partial sum* between `dots` and `add_scaled`: one of 32 bits, or, where
/// `HAS_SHORT_SUMS`, two of 16 bits that may wrap on the way.
pub trait Simd: Floats {
    /// 16 lanes of 32 bits.
    type I: Copy;

    const HAS_SHORT_SUMS: bool = false;
    /// Whether 16 vectors of sums fit in the registers beside what is added to them, and not only 4.
    const IS_WIDE: bool = false;
    /// In how many places at once weights are best read.
    const STREAMS: usize = 1;
    /// What a signed `dot` adds to each weight, and its caller takes off again.
    const SIGNED_BIAS: i32 = 0;

    /// Starts to bring a line of memory into the cache. Any address will do.
    fn fetch(self, address: *const u8);

    /// The same for a line that is used soon, and only once.
    #[inline(always)]
    fn fetch_once(self, address: *const u8) {
        self.fetch(address);
    }

    fn lanes(self, lanes: &Lanes) -> Self::I;
    fn and(self, a: Self::I, b: Self::I) -> Self::I;
    fn or(self, a: Self::I, b: Self::I) -> Self::I;
    fn shift_left(self, x: Self::I, by: Self::I) -> Self::I;
    fn shift_right(self, x: Self::I, by: Self::I) -> Self::I;
    fn floats(self, x: Self::I) -> Self::F;
    fn halves(self, values: &[f16; 16]) -> Self::F;
    /// To the nearest, from values that fit.
    fn round(self, x: Self::F) -> [i8; 16];

    /// Adds each lane's four products to its partial sum. Weights are below 64.
    fn dot(self, sums: Self::I, weights: Self::I, x: Self::I) -> Self::I;
    /// The same for weights of any signed byte, with sums of 32 bits.
    fn dot_signed(self, sums: Self::I, weights: Self::I, x: Self::I) -> Self::I;
    /// A factor for each lane, as `add_scaled` wants it.
    fn steps(self, steps: &[i8; 16]) -> Self::I;
    fn add_scaled(self, totals: Self::I, partial: Self::I, steps: Self::I) -> Self::I;
    /// Adds the products of each lane's two `factors` with the two 16-bit halves of `pair`.
    fn add_pairs(self, totals: Self::I, factors: &[[u8; 2]; 16], pair: i32) -> Self::I;

    #[inline(always)]
    fn spread(self, value: i32) -> Self::I {
        self.lanes(&[value as u32; 16])
    }

    /// The `count` bits of each byte that start at bit `from`, moved to bit `to`.
    #[inline(always)]
    fn bits(self, lanes: &Lanes, from: usize, count: usize, to: usize) -> Self::I {
        let (x, by) = (self.lanes(lanes), self.spread(from.abs_diff(to) as i32));
        let moved = if from < to {
            self.shift_left(x, by)
        } else {
            self.shift_right(x, by)
        };
        self.and(
            moved,
            self.spread(i32::from_le_bytes([((1 << count) - 1) << to; 4])),
        )
    }

    /// The partial sum that `x` has with weights that all are `weight`.
    #[inline(always)]
    fn partial(self, x: &[Four], weight: i32) -> i32 {
        if !Self::HAS_SHORT_SUMS {
            return weight * sum(x);
        }
        let [mut first, mut second] = [0, 0];
        for &[a, b, c, d] in x {
            first += i32::from(a) + i32::from(b);
            second += i32::from(c) + i32::from(d);
        }
        (weight * first) & 0xFFFF | (weight * second) << 16
    }

    /// The partial sums of `M` tokens with `P` tiles, over `G` fours. `weights` is given the tile and
    /// the four.
    #[inline(always)]
    fn dots<const SIGNED: bool, const G: usize, const P: usize, const M: usize>(
        self,
        start: [i32; M],
        weights: impl Fn(usize, usize) -> Self::I,
        x: [&[Four; G]; M],
    ) -> [[Self::I; P]; M] {
        dots::<Self, SIGNED, G, P, M>(self, start, weights, x)
    }
}

#[inline(always)]
pub fn dots<S: Simd, const SIGNED: bool, const G: usize, const P: usize, const M: usize>(
    s: S,
    start: [i32; M],
    weights: impl Fn(usize, usize) -> S::I,
    x: [&[Four; G]; M],
) -> [[S::I; P]; M] {
    let mut sums = [[s.spread(0); P]; M];
    for token in 0..M {
        sums[token] = [s.spread(start[token]); P];
    }
    for four in 0..G {
        let mut unpacked = [s.spread(0); P];
        for tile in 0..P {
            unpacked[tile] = weights(tile, four);
        }
        for token in 0..M {
            let x = s.spread(bytemuck::cast(x[token][four]));
            for tile in 0..P {
                let (sum, weights) = (sums[token][tile], unpacked[tile]);
                sums[token][tile] = if SIGNED {
                    s.dot_signed(sum, weights, x)
                } else {
                    s.dot(sum, weights, x)
                };
            }
        }
    }
    sums
}

/// Summed as unsigned bytes, for which processors have an instruction.
#[inline(always)]
pub fn sum(x: &[Four]) -> i32 {
    let mut total = 0;
    for &value in x.as_flattened() {
        total += i32::from(value as u8 ^ 128) - 128;
    }
    total
}
