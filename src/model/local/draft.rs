//! Guesses a reply's next tokens from the text so far, since an edit mostly copies its input.

/// A match is measured up to this length.
const LONGEST: usize = 24;

/// How many sequences share a step of the model, which decides what a wrong guess costs.
#[derive(Clone, Copy)]
pub enum StepLoad {
    /// One. The step waits for the weights to come from memory, so more tokens are nearly free.
    Alone,
    /// Several. Each further token has its price, and only a safe guess pays.
    Shared,
}

/// The tokens that followed the longest earlier match of the last tokens, and the latest among
/// equals. A longer match earns a longer guess.
pub fn guess(tokens: &[u32], load: StepLoad) -> &[u32] {
    let (matched, end) = (1..tokens.len())
        .map(|end| (common_suffix(&tokens[..end], tokens, LONGEST), end))
        .max()
        .unwrap_or_default();
    let count = match load {
        StepLoad::Alone => match matched {
            LONGEST.. => 15,
            10.. => 7,
            4.. => 3,
            3 => 2,
            1.. => 1,
            0 => 0,
        },
        StepLoad::Shared => match matched {
            LONGEST.. => 7,
            10.. => 3,
            6.. => 1,
            _ => 0,
        },
    };
    &tokens[end..tokens.len().min(end + count)]
}

/// How many tokens `first` and `second` both end with, counted up to `most`.
fn common_suffix(first: &[u32], second: &[u32], most: usize) -> usize {
    let pairs = first.iter().rev().zip(second.iter().rev());
    pairs.take(most).take_while(|(a, b)| a == b).count()
}

/// Whether a reply has fallen into saying one thing over and over, which it would do to its limit.
/// It may copy as much repetition as its `prompt` has.
pub fn is_looping(prompt: &[u32], reply: &[u32]) -> bool {
    // New code repeats itself too, but hardly ever this often and at this length.
    const TIMES: usize = 4;
    const LEAST_TOKENS: usize = 96;
    (1..=reply.len() / TIMES).any(|period| {
        // The end of the reply repeats as far as it equals the reply shifted by one period.
        let repeated = common_suffix(reply, &reply[..reply.len() - period], usize::MAX);
        let repetition = &reply[reply.len() - period - repeated..];
        repetition.len() >= (period * TIMES).max(LEAST_TOKENS)
            && !prompt
                .windows(repetition.len())
                .any(|known| known == repetition)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(period: u32, times: usize) -> Vec<u32> {
        (100..120)
            .chain(vec![0..period; times].into_iter().flatten())
            .collect()
    }

    #[test]
    fn a_long_repetition_is_a_loop_and_a_short_one_is_not() {
        assert!(is_looping(&[], &repeated(30, 4)) && is_looping(&[], &repeated(1, 96)));
        assert!(!is_looping(&[], &repeated(40, 3)) && !is_looping(&[], &repeated(2, 20)));
    }

    #[test]
    fn copying_a_table_is_no_loop_until_it_runs_past_the_end() {
        let table = repeated(3, 100);
        assert!(!is_looping(&table, &repeated(3, 100)) && is_looping(&table, &repeated(3, 101)));
    }

    #[test]
    fn a_guess_continues_the_earlier_match_as_far_as_it_is_worth() {
        let tokens = [1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4];
        assert_eq!(guess(&tokens, StepLoad::Alone), [5, 6, 7]);
        assert!(
            guess(&tokens, StepLoad::Shared).is_empty()
                && guess(&tokens[..8], StepLoad::Alone).is_empty()
        );
        let copy: Vec<u32> = (0..99).chain(0..30).collect();
        assert_eq!(guess(&copy, StepLoad::Alone), Vec::from_iter(30..45));
    }
}
