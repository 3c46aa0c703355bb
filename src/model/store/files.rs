//! Chooses among a repository's GGUF files.

/// Reads a name such as `model-00002-of-00003.gguf`, and returns its stem and the count of parts.
fn split(file: &str) -> Option<(&str, u32)> {
    let (rest, count) = file.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, number) = rest.rsplit_once('-')?;
    if number.len() != 5 || count.len() != 5 || number.parse::<u32>().is_err() {
        return None;
    }
    Some((stem, count.parse().ok()?))
}

/// All the files of the model that `file` belongs to, in order.
pub fn parts_of(file: &str) -> Vec<String> {
    match split(file) {
        Some((name, count @ 1..)) => (1..=count)
            .map(|at| format!("{name}-{at:05}-of-{count:05}.gguf"))
            .collect(),
        _ => vec![file.into()],
    }
}

/// The first file of each model, whole ones first. A projector for images is no model.
pub fn models(mut files: Vec<String>) -> Vec<String> {
    files.retain(|file| {
        file.ends_with(".gguf") && !file.contains("mmproj") && parts_of(file)[0] == *file
    });
    files.sort_by_key(|file| (split(file).is_some(), file.len(), file.clone()));
    files
}

/// The model with this quantization. Without one, that is Q4_K_M, or else the only model.
pub fn choose(files: Vec<String>, quantization: Option<&str>) -> Option<String> {
    let models = models(files);
    let wanted = quantization.unwrap_or("Q4_K_M");
    if let Some(found) = models.iter().find(|file| has_quantization(file, wanted)) {
        return Some(found.clone());
    }
    match &models[..] {
        [only] if quantization.is_none() => Some(only.clone()),
        _ => None,
    }
}

/// Whether the file's name ends in this quantization as a whole word, so that F16 is not BF16.
fn has_quantization(file: &str, quantization: &str) -> bool {
    let stem = match split(file) {
        Some((stem, _)) => stem,
        None => file.trim_end_matches(".gguf"),
    };
    stem.to_lowercase()
        .strip_suffix(&quantization.to_lowercase())
        .is_some_and(|start| !start.ends_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantization_is_matched_whole_and_in_any_case() {
        let files = [
            "m-BF16.gguf",
            "mmproj-F16.gguf",
            "m.f16.gguf",
            "q8/m-Q8_0-00002-of-00002.gguf",
            "q8/m-Q8_0-00001-of-00002.gguf",
        ];
        let choose = |wanted| choose(files.map(String::from).into(), wanted);
        assert_eq!(choose(Some("F16")).as_deref(), Some("m.f16.gguf"));
        assert_eq!(
            parts_of(&choose(Some("q8_0")).unwrap()),
            [files[4], files[3]]
        );
        assert_eq!((choose(Some("K_M")), choose(None)), (None, None));
    }
}
