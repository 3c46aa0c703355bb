//! Rotary position embedding: the angle by which each pair of a head's values is rotated at each
//! position.

use candle_core::Result;

use super::weights::Weights;
use crate::backend::{Backend, Positions, RopeAngles};
use crate::shape::Shape;

/// A model's RoPE, which all of its layers share.
pub struct Rope {
    /// For each pair, the radians that one position adds.
    frequencies: Vec<f32>,
}

impl Rope {
    pub fn load<B: Backend>(weights: &Weights<B>, shape: &Shape) -> Result<Self> {
        let pairs = shape.rope_size / 2;
        // Llama 3 reaches its long context by slowing some pairs down.
        let divisors = if weights.has("rope_freqs.weight") {
            weights.sized("rope_freqs.weight", 1, pairs)?.values()?
        } else {
            vec![1.0; pairs]
        };
        let frequencies = (0..pairs)
            .map(|pair| 1.0 / shape.rope_base.powf(pair as f32 / pairs as f32) / divisors[pair])
            .collect();
        Ok(Self { frequencies })
    }

    /// The angles for each token of a step. They are f32, since f16 cannot count past position
    /// 2,048.
    pub fn angles<B: Backend>(
        &self,
        backend: &B,
        sequences: &[Positions],
    ) -> Result<RopeAngles<B::Rows>> {
        let mut sines = Vec::new();
        let mut cosines = Vec::new();
        for positions in sequences {
            for position in positions.start..positions.end() {
                for frequency in &self.frequencies {
                    let (sin, cos) = (position as f32 * frequency).sin_cos();
                    sines.push(sin);
                    cosines.push(cos);
                }
            }
        }
        let pairs = self.frequencies.len();
        Ok(RopeAngles {
            cos: backend.rows(cosines, pairs)?,
            sin: backend.rows(sines, pairs)?,
        })
    }
}
