//! Chooses among a repository's GGUF files.

/// `name-00002-of-00003.gguf` as its name, its number and the count.
fn split(file: &str) -> Option<(&str, u32, u32)> {
    let (rest, count) = file.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (name, number) = rest.rsplit_once('-')?;
    let parse = |digits: &str| digits.parse().ok().filter(|_| digits.len() == 5);
    Some((name, parse(number)?, parse(count)?))
}

/// All the files of the model that `file` belongs to, in order.
pub fn parts_of(file: &str) -> Vec<String> {
    match split(file) {
        Some((name, _, count @ 1..)) => (1..=count)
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

/// The one with this quantization. Without one, that is Q4_K_M, or else the only model.
pub fn choose(files: Vec<String>, quantization: Option<&str>) -> Option<String> {
    let (models, wanted) = (
        models(files),
        quantization.unwrap_or("Q4_K_M").to_lowercase(),
    );
    let has_it = |file: &&String| {
        let name = split(file)
            .map_or(file.trim_end_matches(".gguf"), |(name, ..)| name)
            .to_lowercase();
        name.strip_suffix(&wanted)
            .is_some_and(|start| !start.ends_with(char::is_alphanumeric))
    };
    models
        .iter()
        .find(has_it)
        .or(models
            .first()
            .filter(|_| models.len() == 1 && quantization.is_none()))
        .cloned()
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
