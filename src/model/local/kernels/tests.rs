//! Each kernel against plain scalar arithmetic, on seeded random inputs.

use candle_core::Device;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use fastrand::Rng;
use half::f16;

use super::*;

/// Each format, with the places of a block's f16 scales.
const FORMATS: [(GgmlDType, &[usize]); 3] =
    [(GgmlDType::Q4K, &[0, 2]), (GgmlDType::Q6K, &[208]), (GgmlDType::Q8_0, &[0])];

fn values(random: &mut Rng, count: usize, size: f32) -> Vec<f32> {
    (0..count).map(|_| (random.f32() * 2.0 - 1.0) * size).collect()
}

/// What eight bits keep of `x`.
fn rounded(x: &[f32], block: usize) -> Vec<f64> {
    let round = |block: &[f32]| {
        let scale = block.iter().fold(0f32, |most, x| most.max(x.abs())) / 127.0;
        let factor = if scale > 0.0 { 1.0 / scale } else { 0.0 };
        block.iter().map(|x| f64::from((x * factor).round_ties_even() * scale)).collect::<Vec<_>>()
    };
    x.chunks(block).flat_map(round).collect()
}

#[test]
fn products_match_a_scalar_sum_also_at_the_extremes_and_whatever_shares_the_step() {
    let Some(avx2) = Avx2::detect() else { return eprintln!("skipped: this processor has no AVX2") };
    let mut random = Rng::with_seed(5);
    for (case, &(format, scales)) in FORMATS.iter().cycle().take(90).enumerate() {
        let (rows, blocks, count) = (random.usize(1..40), random.usize(1..4), random.usize(1..10));
        let columns = blocks * format.block_size();
        let fill = [None, Some(0xFF), None, Some(0x00), Some(0x80)][case % 5];
        let mut bytes: Vec<u8> =
            (0..rows * blocks * format.type_size()).map(|_| fill.unwrap_or_else(|| random.u8(..))).collect();
        for block in bytes.chunks_mut(format.type_size()) {
            if format == GgmlDType::Q6K {
                random.fill(&mut block[192..208]);
            }
            for &at in scales {
                block[at..at + 2].copy_from_slice(&f16::from_f32(random.f32() - 0.5).to_le_bytes());
            }
        }
        let mut x = values(&mut random, count * columns, 9.0);
        x[..columns].fill([3.0, -3.0, 0.0, 1.0][case % 4]);

        let matrix = Tiled::new(avx2, format, &bytes, rows, columns).unwrap().unwrap();
        let ours = matrix.multiply(&x);
        let stored = qtensor_from_ggml(format, &bytes, vec![rows, columns], &Device::Cpu).unwrap();
        let weights: Vec<Vec<f32>> = stored.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap();
        assert_eq!(ours.len(), count * rows);
        for (token, ours) in x.chunks(columns).zip(ours.chunks(rows)) {
            assert_eq!(matrix.multiply(token), ours);
            let token = rounded(token, format.block_size());
            for (row, &ours) in weights.iter().zip(ours) {
                let terms = || row.iter().zip(&token).map(|(&weight, x)| f64::from(weight) * x);
                let (sum, size) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
                assert!((f64::from(ours) - sum).abs() <= 2e-5 * size, "{format:?} {case}: {ours} for {sum}");
            }
        }
    }
}

#[test]
fn attention_matches_a_scalar_softmax_whatever_shares_the_step() {
    let Some(avx2) = Avx2::detect() else { return eprintln!("skipped: this processor has no AVX2") };
    let mut random = Rng::with_seed(6);
    for case in 0..60 {
        let (size, count) = ([16, 48, 64, 128][case % 4], random.usize(1..=QUERIES));
        let cache: Vec<f16> =
            values(&mut random, 4 * 2 * size * PAGE, 2.0).into_iter().map(f16::from_f32).collect();
        let head = Head { pages: cache.chunks(2 * size * PAGE).collect(), size };
        let all = values(&mut random, count * size, [0.5, 4.0, 200.0][case % 3]);
        let queries: Vec<_> =
            all.chunks(size).map(|values| Query { values, length: random.usize(1..=4 * PAGE) }).collect();
        let mut ours = vec![f32::NAN; count * size];
        avx2.attend(&head, &queries, &mut ours);

        for (query, ours) in queries.iter().zip(ours.chunks(size)) {
            let mut alone = vec![0.0; size];
            avx2.attend(&head, &[*query], &mut alone);
            assert_eq!(alone, ours);
            let key = |token: usize, at: usize| head.pages[token / PAGE][at * PAGE + token % PAGE].to_f64();
            let value = |token: usize, at: usize| {
                head.pages[token / PAGE][(PAGE + token % PAGE) * size + at].to_f64()
            };
            let score = |token| (0..size).map(|at| f64::from(query.values[at]) * key(token, at)).sum::<f64>();
            let scores: Vec<_> = (0..query.length).map(|token| score(token) / (size as f64).sqrt()).collect();
            let most = scores.iter().copied().fold(f64::MIN, f64::max);
            let powers: Vec<_> = scores.iter().map(|score| (score - most).exp()).collect();
            for (at, &ours) in ours.iter().enumerate() {
                let sum: f64 = powers.iter().enumerate().map(|(token, power)| power * value(token, at)).sum();
                let expected = sum / powers.iter().sum::<f64>();
                assert!((f64::from(ours) - expected).abs() < 1e-3, "case {case}: {ours} for {expected}");
            }
        }
    }
}

#[test]
fn the_gate_matches_silu() {
    let Some(avx2) = Avx2::detect() else { return eprintln!("skipped: this processor has no AVX2") };
    let mut random = Rng::with_seed(7);
    for size in [0.01, 3.0, 30.0, 1e4] {
        let (gate, up) = (values(&mut random, 256, size), values(&mut random, 256, 2.0));
        let mut ours = gate.clone();
        avx2.swiglu(&mut ours, &up);
        for ((gate, up), ours) in gate.into_iter().zip(up).zip(ours) {
            let expected = gate / (1.0 + (-gate).exp()) * up;
            assert!((ours - expected).abs() <= 1e-5 * expected.abs() + 1e-30, "{ours} for {expected}");
        }
    }
}
