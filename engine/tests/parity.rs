//! The decoder against Python's transformers on tiny models, with each backend that this machine
//! has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use candle_core::Device;
use engine::shape::ARCHITECTURES;
use engine::{Compute, Cpu, Decoder, Feed, Gguf, Sequence, Shape};

fn fixture(architecture: &str, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/fixtures/models")
        .join(architecture)
        .join(file)
}

/// Some tokens, and the logits at some of their positions.
fn reference(architecture: &str) -> (Vec<u32>, BTreeMap<usize, Vec<f32>>) {
    let bytes = std::fs::read(fixture(architecture, "reference.json")).unwrap();
    let mut all: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
    (
        serde_json::from_value(all["tokens"].take()).unwrap(),
        serde_json::from_value(all["logits"].take()).unwrap(),
    )
}

fn load(architecture: &str, compute: Compute) -> Decoder {
    let gguf = Gguf::open(&[fixture(architecture, "model.gguf")]).unwrap();
    let shape = Shape::read(&gguf).unwrap();
    Decoder::load(compute, 2, gguf, shape, &|_| {}).unwrap()
}

fn kernels() -> impl Iterator<Item = Compute> {
    Cpu::found().map(Compute::Kernels)
}

/// Candle on the processor, and on the GPU in a build and on a machine that have one.
fn candle() -> impl Iterator<Item = Compute> {
    let gpus =
        [Device::new_cuda, Device::new_metal].map(|open| std::panic::catch_unwind(|| open(0).ok()));
    gpus.into_iter()
        .flatten()
        .flatten()
        .chain([Device::Cpu])
        .map(Compute::Candle)
}

fn decoders(all: impl Iterator<Item = Compute>) -> impl Iterator<Item = (&'static str, Decoder)> {
    all.flat_map(|compute| ARCHITECTURES.map(|name| (name, load(name, compute.clone()))))
}

fn feed(
    decoder: &Decoder,
    sequence: &mut Sequence,
    tokens: &[u32],
    wanted: usize,
) -> Vec<Vec<f32>> {
    decoder
        .feed(&mut [Feed {
            sequence,
            tokens,
            wanted,
        }])
        .unwrap()
}

#[track_caller]
fn assert_close(decoder: &Decoder, ours: &[f32], theirs: &[f32], place: (&str, usize)) {
    assert!(ours.len() == theirs.len() && ours.iter().all(|logit| logit.is_finite()));
    let distance = ours
        .iter()
        .zip(theirs)
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f32::max);
    // An f16 cache costs a digit.
    let tolerance = if decoder.device.starts_with("cpu (candle") {
        1e-3
    } else {
        2e-2
    };
    assert!(
        distance < tolerance,
        "{place:?} on {}: {distance}",
        decoder.device
    );
}

#[test]
fn our_kernels_match_transformers() {
    check_steps(kernels());
}

#[test]
fn our_kernels_match_transformers_past_position_2048() {
    check_every_position(kernels());
}

#[test]
fn candle_matches_transformers() {
    check_steps(candle());
    check_every_position(candle());
}

fn check_every_position(all: impl Iterator<Item = Compute>) {
    for (architecture, decoder) in decoders(all) {
        let (tokens, logits) = reference(architecture);
        let sequence = &mut Sequence::default();
        let rows: Vec<_> = tokens
            .chunks(300)
            .flat_map(|chunk| feed(&decoder, sequence, chunk, chunk.len()))
            .collect();
        assert!(logits.contains_key(&2049));
        for (&position, expected) in &logits {
            assert_close(
                &decoder,
                &rows[position],
                expected,
                (architecture, position),
            );
        }
    }
}

/// Checks the logits after decoding, after a rewind, and beside a fork that shares the step.
fn check_steps(all: impl Iterator<Item = Compute>) {
    for (architecture, decoder) in decoders(all) {
        let (tokens, logits) = reference(architecture);
        let sequence = &mut Sequence::default();
        feed(&decoder, sequence, &tokens[..8], 0);
        sequence.snapshot();
        for steps in [&[19, 20, 21, 22, 40][..], &[20, 40]] {
            for &last in steps {
                let new = &tokens[sequence.tokens().len()..=last];
                let fork = &mut sequence.clone();
                let feeds = &mut [
                    Feed {
                        sequence: fork,
                        tokens: &[7; 3],
                        wanted: 2,
                    },
                    Feed {
                        sequence,
                        tokens: new,
                        wanted: 1,
                    },
                ];
                let rows = decoder.feed(feeds).unwrap();
                assert_eq!(rows.len(), 3);
                assert_close(&decoder, &rows[2], &logits[&last], (architecture, last));
                fork.rewind(2);
                feed(&decoder, fork, &[6; 50], 0);
            }
            sequence.rewind(8);
            feed(&decoder, sequence, &[5; 30], 0);
            sequence.rewind(8);
            assert_eq!(sequence.tokens().len(), 8);
        }
    }
}

#[test]
fn no_mix_of_guesses_snapshots_and_rewinds_changes_a_bit_of_the_logits() {
    let mut random = fastrand::Rng::with_seed(1);
    for (architecture, decoder) in decoders(kernels()) {
        let tokens = &reference(architecture).0[..140];
        let sequence = &mut Sequence::default();
        let plain: Vec<_> = tokens
            .chunks(1)
            .flat_map(|token| feed(&decoder, sequence, token, 1))
            .collect();
        let sequence = &mut Sequence::default();
        for _ in 0..60 {
            let start = sequence.tokens().len();
            // A step has tokens that are certain, then guesses that are right, then wrong ones.
            let sure = random.usize(1..20);
            let right = random.usize(..4);
            let wrong = random.usize(..4);
            let end = start + sure + right;
            if end > tokens.len() || random.u8(..8) == 0 {
                let length = random.usize(..=start);
                let reach = sequence.reach(length);
                sequence.rewind(length);
                assert!(sequence.tokens().len() == reach && reach <= length);
                continue;
            }
            let step = [&tokens[start..end], &vec![9; wrong]].concat();
            let rows = feed(&decoder, sequence, &step, 1 + right + wrong);
            assert!(
                rows[..=right] == plain[end - 1 - right..end],
                "{architecture} on {}",
                decoder.device
            );
            if random.bool() {
                sequence.snapshot();
            }
            sequence.rewind(end);
            assert_eq!(sequence.tokens(), &tokens[..end]);
        }
    }
}
