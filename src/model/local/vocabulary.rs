//! The byte-level BPE tokenizer that a GGUF file describes.

use std::collections::HashMap;
use std::sync::Arc;

use engine::Gguf;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use serde_json::{Value, json};
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::{AddedToken, Tokenizer};

use super::file;
use crate::error::{Context, Error, Result};

/// The values of `tokenizer.ggml.token_type`.
pub mod kind {
    pub const NORMAL: i32 = 1;
    pub const CONTROL: i32 = 3;
    pub const USER_DEFINED: i32 = 4;
    pub const UNUSED: i32 = 5;
}

/// The values of `tokenizer.ggml.pre` that are understood.
pub const SPLITTERS: [&str; 5] = ["qwen2", "qwen35", "smollm", "llama-bpe", "gpt-2"];

/// How the named family splits text before BPE, in the form of tokenizer.json's `pre_tokenizer`.
pub fn splitter(name: &str) -> Option<Vec<Value>> {
    match name {
        "qwen2" => Some(split_words(r"\p{L}", "")),
        "qwen35" => Some(split_words(r"\p{L}\p{M}", "")),
        "llama-bpe" => Some(split_words(r"\p{L}", "{1,3}")),
        "smollm" => Some(vec![
            json!({"type": "Digits", "individual_digits": true}),
            byte_level(true),
        ]),
        "gpt-2" => Some(vec![byte_level(true)]),
        _ => None,
    }
}

/// The steps that split text into words of `letters`, and into numbers of as many digits as the
/// repetition `digits` allows.
fn split_words(letters: &str, digits: &str) -> Vec<Value> {
    // A checkpoint's pattern is compared with this one as text, so a lone class gets no brackets.
    let letter = if letters == r"\p{L}" {
        letters.into()
    } else {
        format!("[{letters}]")
    };
    let pattern = format!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?{letter}+|\p{{N}}{digits}| ?[^\s{letters}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    );
    let split = json!({
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": false,
    });
    vec![split, byte_level(false)]
}

/// The step that spells bytes in BPE's alphabet. With `use_regex` it also splits words as GPT-2
/// does.
fn byte_level(use_regex: bool) -> Value {
    json!({
        "type": "ByteLevel",
        "add_prefix_space": false,
        "trim_offsets": false,
        "use_regex": use_regex,
    })
}

/// Turns text into tokens, and tokens back into bytes.
pub struct Vocabulary {
    tokenizer: Tokenizer,
    /// What each token adds to a reply. Control and padding tokens add nothing.
    bytes: Vec<Vec<u8>>,
    /// The control tokens, by their spelling. The tokenizer is not told of them, so that no text
    /// can spell one.
    controls: HashMap<String, u32>,
    /// The tokens that end a reply. Never empty.
    ends: Vec<u32>,
}

impl Vocabulary {
    /// Builds the tokenizer from the file's settings.
    pub fn load(gguf: &Gguf) -> Result<Self> {
        let family = gguf.text("tokenizer.ggml.model").map_err(file::error)?;
        let pre = match gguf.text("tokenizer.ggml.pre").unwrap_or("gpt-2") {
            // llama.cpp's name for Llama 3's tokenizer where it adds no first token.
            "smaug-bpe" => "llama-bpe",
            pre => pre,
        };
        let splitter = match splitter(pre) {
            Some(splitter) if family == "gpt2" => splitter,
            _ => {
                let supported = SPLITTERS.join(", ");
                return Err(Error::failure(format!(
                    "its tokenizer is {family}/{pre}; byte-level BPE of these kinds is supported: {supported}"
                )));
            }
        };
        let tokens = gguf.texts("tokenizer.ggml.tokens").map_err(file::error)?;
        let merges = gguf.texts("tokenizer.ggml.merges").map_err(file::error)?;
        let kinds = gguf
            .value("tokenizer.ggml.token_type")
            .and_then(|kinds| kinds.to_vec());

        let alphabet = alphabet();
        let mut bytes = Vec::new();
        let mut controls = HashMap::new();
        let mut added = Vec::new();
        for ((id, &token), kind) in (0u32..).zip(&tokens).zip(kinds.map_err(file::error)?) {
            bytes.push(match kind.to_i32().map_err(file::error)? {
                kind::NORMAL => token
                    .chars()
                    .filter_map(|c| alphabet.get(&c).copied())
                    .collect(),
                kind::USER_DEFINED => {
                    added.push(AddedToken::from(token, false).normalized(false));
                    token.as_bytes().to_vec()
                }
                kind::CONTROL if !token.is_empty() => {
                    controls.insert(token.to_owned(), id);
                    Vec::new()
                }
                _ => Vec::new(),
            });
        }
        let mut tokenizer = build_tokenizer(pre, splitter, &tokens, &merges)?;
        tokenizer.add_tokens(added).context("build its tokenizer")?;

        // A file declares one end, but a chat model may use any of the usual ones that it has.
        let mut ends = Vec::new();
        for usual in ["<|im_end|>", "<|endoftext|>", "<|eot_id|>"] {
            ends.extend(controls.get(usual));
        }
        if let Ok(declared) = gguf.number("tokenizer.ggml.eos_token_id")
            && declared < bytes.len()
            && !ends.contains(&(declared as u32))
        {
            ends.push(declared as u32);
        }
        if ends.is_empty() {
            return Err(Error::failure("it names no token that ends a reply"));
        }
        Ok(Self {
            tokenizer,
            bytes,
            controls,
            ends,
        })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Encodes plain text: the spelling of a control token stays text.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .context("tokenize the prompt")?;
        Ok(encoding.get_ids().to_vec())
    }

    /// What `token` adds to a reply.
    pub fn bytes(&self, token: u32) -> &[u8] {
        self.bytes.get(token as usize).map_or(&[], Vec::as_slice)
    }

    /// The control tokens, by their spelling.
    pub fn controls(&self) -> &HashMap<String, u32> {
        &self.controls
    }

    /// The tokens that a template may look for in a message: control tokens, and the likes of
    /// `</think>`.
    pub fn marks(&self) -> Vec<String> {
        let added = self
            .tokenizer
            .get_added_tokens_decoder()
            .into_values()
            .map(|token| token.content);
        self.controls.keys().cloned().chain(added).collect()
    }

    /// The tokens that end a reply.
    pub fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// The vocabulary as llguidance wants it.
    pub fn for_grammars(&self) -> TokEnv {
        let mut words = self.bytes.clone();
        for (id, word) in words.iter_mut().enumerate() {
            // The marker keeps a token without bytes from matching any text of a grammar.
            if word.is_empty() {
                word.push(TokTrie::SPECIAL_TOKEN_MARKER);
                word.extend(format!("<{id}>").bytes());
            }
        }
        let info = TokRxInfo::new(words.len() as u32, self.ends[0]);
        Arc::new(ApproximateTokEnv::new(TokTrie::from(&info, &words)))
    }
}

/// The BPE tokenizer of the family `pre`, whose text is first split by the steps in `splitter`.
fn build_tokenizer(
    pre: &str,
    splitter: Vec<Value>,
    tokens: &[&str],
    merges: &[&str],
) -> Result<Tokenizer> {
    let vocab: Vocab = tokens.iter().map(|&token| token.into()).zip(0..).collect();
    let pairs = merges
        .iter()
        .filter_map(|merge| merge.split_once(' '))
        .map(|(left, right)| (left.into(), right.into()));
    let model = BPE::builder()
        .vocab_and_merges(vocab, pairs.collect())
        .ignore_merges(pre == "llama-bpe");
    // The steps are read from JSON around an empty model, which the real one then replaces.
    let description = json!({
        "normalizer": pre.starts_with("qwen").then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitter},
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    });
    let mut tokenizer =
        Tokenizer::from_bytes(description.to_string()).context("build its tokenizer")?;
    tokenizer.with_model(model.build().context("build its tokenizer")?);
    Ok(tokenizer)
}

/// The byte that each character of a token's spelling stands for. Byte-level BPE spells a printable
/// byte as itself, and the others as U+0100 onwards.
fn alphabet() -> HashMap<char, u8> {
    let (own, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..));
    let own = own.into_iter().map(|byte| (char::from(byte), byte));
    own.chain(('\u{100}'..).zip(others)).collect()
}
