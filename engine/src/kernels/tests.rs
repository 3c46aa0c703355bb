//! Each kernel against plain scalar arithmetic, on seeded random inputs, with each set of
//! instructions that this processor has.

use candle_core::quantized::GgmlDType;
use fastrand::Rng;
use half::{bf16, f16};

use super::*;
use crate::gguf::StoredTensor;

/// Each format, with the places of a block's f16 scales.
const FORMATS: [(GgmlDType, &[usize]); 8] = [
    (GgmlDType::Q4K, &[0, 2]),
    (GgmlDType::Q5K, &[0, 2]),
    (GgmlDType::Q6K, &[208]),
    (GgmlDType::Q4_0, &[0]),
    (GgmlDType::Q8_0, &[0]),
    (GgmlDType::F16, &[0]),
    (GgmlDType::BF16, &[]),
    (GgmlDType::F32, &[]),
];

/// The cases, for each set of instructions.
fn cases(count: usize) -> impl Iterator<Item = (Cpu, usize)> {
    assert!(
        Cpu::found().count() > 0,
        "these tests need a processor that has kernels"
    );
    Cpu::found().flat_map(move |cpu| (0..count).map(move |case| (cpu, case)))
}

fn values(random: &mut Rng, count: usize, size: f32) -> Vec<f32> {
    (0..count)
        .map(|_| (random.f32() * 2.0 - 1.0) * size)
        .collect()
}

/// What eight bits keep of `x`.
fn rounded(x: &[f32], block: usize) -> Vec<f64> {
    if block == 1 {
        return x.iter().copied().map(f64::from).collect();
    }
    let round = |block: &[f32]| {
        let scale = block.iter().fold(0f32, |most, x| most.max(x.abs())) / 127.0;
        let factor = if scale > 0.0 { 1.0 / scale } else { 0.0 };
        block
            .iter()
            .map(|x| f64::from((x * factor).round_ties_even() * scale))
            .collect::<Vec<_>>()
    };
    x.chunks(block).flat_map(round).collect()
}

#[test]
fn products_match_a_scalar_sum_also_at_the_extremes_and_whatever_shares_the_step() {
    let mut random = Rng::with_seed(5);
    for (cpu, case) in cases(160) {
        let (format, scales) = FORMATS[case / 20];
        let rows = random.usize(1..70);
        let count = random.usize(1..10);
        let columns = random.usize(1..4) * format.block_size().max(16);
        let blocks = columns / format.block_size();
        let fill = [None, Some(0xFF), None, Some(0x00), Some(0x80)][case % 5];
        let mut bytes: Vec<u8> = (0..rows * blocks * format.type_size())
            .map(|_| fill.unwrap_or_else(|| random.u8(..)))
            .collect();
        for block in bytes.chunks_mut(format.type_size()) {
            match format {
                GgmlDType::Q6K => random.fill(&mut block[192..208]),
                GgmlDType::BF16 => {
                    block.copy_from_slice(&bf16::from_f32(random.f32() - 0.5).to_le_bytes())
                }
                GgmlDType::F32 => block.copy_from_slice(&(random.f32() - 0.5).to_le_bytes()),
                _ => {}
            }
            for &at in scales {
                block[at..at + 2].copy_from_slice(&f16::from_f32(random.f32() - 0.5).to_le_bytes());
            }
        }
        let mut x = values(&mut random, count * columns, 9.0);
        x[..columns].fill([3.0, -3.0, 0.0, 1.0][case % 4]);

        let stored = StoredTensor {
            format,
            bytes: &bytes,
            rows,
            columns,
        };
        let matrix = TiledMatrix::cut(cpu, &stored, 1)
            .unwrap()
            .unwrap()
            .remove(0);
        let ours = matrix.multiply(&x);
        let weights = stored.values().unwrap();
        assert_eq!(ours.len(), count * rows);
        for (token, ours) in x.chunks(columns).zip(ours.chunks(rows)) {
            assert_eq!(matrix.multiply(token), ours);
            let token = rounded(token, format.block_size());
            for (row, &ours) in weights.chunks(columns).zip(ours) {
                let terms = row
                    .iter()
                    .zip(&token)
                    .map(|(&weight, x)| f64::from(weight) * x);
                let sum: f64 = terms.clone().sum();
                let size: f64 = terms.map(f64::abs).sum();
                assert!(
                    (f64::from(ours) - sum).abs() <= 2e-5 * size,
                    "{cpu:?} {format:?} {case}: {ours} for {sum}"
                );
            }
        }
    }
}

#[test]
fn attention_matches_a_scalar_softmax_whatever_shares_the_step() {
    let mut random = Rng::with_seed(6);
    for (cpu, case) in cases(24) {
        let size = [16, 48, 64, 128][case % 4];
        let count = random.usize(1..12);
        let pages = if case < 20 { 3 } else { 20 };
        let cache: Vec<f16> = values(&mut random, pages * 2 * size * PAGE, 2.0)
            .into_iter()
            .map(f16::from_f32)
            .collect();
        let head = CachedHead {
            pages: cache.chunks(2 * size * PAGE).collect(),
            size,
        };
        let all = values(&mut random, count * size, [0.5, 4.0, 200.0][case % 3]);
        let queries: Vec<_> = all
            .chunks(size)
            .map(|values| Query {
                values,
                length: random.usize(1..=pages * PAGE),
            })
            .collect();
        let mut ours = vec![f32::NAN; count * size];
        cpu.attend(&head, &queries, &mut ours);

        for (query, ours) in queries.iter().zip(ours.chunks(size)) {
            let mut alone = vec![0.0; size];
            cpu.attend(&head, &[*query], &mut alone);
            assert_eq!(alone, ours);
            let key = |token: usize, at: usize| {
                head.pages[token / PAGE][at * PAGE + token % PAGE].to_f64()
            };
            let value = |token: usize, at: usize| {
                head.pages[token / PAGE][(PAGE + token % PAGE) * size + at].to_f64()
            };
            let score = |token| {
                (0..size)
                    .map(|at| f64::from(query.values[at]) * key(token, at))
                    .sum::<f64>()
            };
            let scores: Vec<_> = (0..query.length)
                .map(|token| score(token) / (size as f64).sqrt())
                .collect();
            let most = scores.iter().copied().fold(f64::MIN, f64::max);
            let powers: Vec<_> = scores.iter().map(|score| (score - most).exp()).collect();
            for (at, &ours) in ours.iter().enumerate() {
                let sum: f64 = powers
                    .iter()
                    .enumerate()
                    .map(|(token, power)| power * value(token, at))
                    .sum();
                let expected = sum / powers.iter().sum::<f64>();
                assert!(
                    (f64::from(ours) - expected).abs() < 1e-3,
                    "{cpu:?} {case}: {ours} for {expected}"
                );
            }
        }
    }
}

#[test]
fn gates_match_silu_and_the_sigmoid() {
    let mut random = Rng::with_seed(7);
    for (cpu, case) in cases(8) {
        let size = [0.01, 3.0, 30.0, 1e4][case / 2];
        let kind = [Gate::Silu, Gate::Sigmoid][case % 2];
        let gates = values(&mut random, 250, size);
        let x = values(&mut random, 250, 2.0);
        let mut ours = x.clone();
        cpu.gate(kind, &gates, &mut ours);
        for ((gate, x), ours) in gates.into_iter().zip(x).zip(ours) {
            let expected = if kind == Gate::Silu { gate } else { 1.0 } / (1.0 + (-gate).exp()) * x;
            assert!(
                (ours - expected).abs() <= 1e-5 * expected.abs() + 1e-30,
                "{ours} for {expected}"
            );
        }
    }
}
