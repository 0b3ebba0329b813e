//! The long walk over MaskBench, which is not part of the repository.

use std::io::{BufRead, BufReader};
use std::path::Path;

use rightshape::mask::{Grammar, Mode, SchemaError, Vocabulary};
use serde_json::Value;

use super::{check, random_walk, spell, tried_one_by_one, validator};

/// Trying 128,256 tokens one by one is slow, so it is done at one step in so many.
const COMPARED_EVERY: usize = 5000;

fn lines(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let file = std::fs::File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    BufReader::new(flate2::read::GzDecoder::new(file)).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

#[test]
#[ignore = "needs MASKBENCH, the folder with cases.jsonl.gz and llama3-tokens.jsonl.gz"]
fn every_maskbench_schema_compiles_relaxed_and_walks_to_valid_instances() {
    let folder = std::env::var("MASKBENCH").expect("set MASKBENCH");
    let bytes =
        |hex: &str| (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    let tokens = lines(&Path::new(&folder).join("llama3-tokens.jsonl.gz")).map(|line| line.as_str().map(bytes));
    let vocabulary = Vocabulary::new(tokens.collect(), &[128_001]).unwrap();
    let (mut rng, mut faults, mut walks, mut steps) = (fastrand::Rng::with_seed(1), 0, 0, 0);
    for case in lines(&Path::new(&folder).join("cases.jsonl.gz")) {
        println!("{}", case["id"]);
        let mut report = |fault: String| {
            println!("  fault: {fault:.400}");
            faults += 1;
        };
        let grammar = match Grammar::compile(&case["schema"], Mode::Relaxed) {
            Ok(grammar) => grammar,
            Err(SchemaError::Unsatisfiable | SchemaError::Invalid { .. }) if case["tests"][0].is_null() => continue,
            Err(error) => {
                report(error.to_string());
                continue;
            }
        };
        let validator = validator(&case["schema"]).filter(|_| grammar.unenforced().is_empty());
        for length in [30, 150] {
            let walked = random_walk(grammar.matcher(&vocabulary), &vocabulary, &mut rng, length, |matcher, tokens| {
                steps += 1;
                if steps % COMPARED_EVERY == 0 && !matcher.mask().tokens().eq(tried_one_by_one(matcher, &vocabulary)) {
                    report(format!("the mask differs after {}", spell(&vocabulary, tokens)));
                }
            });
            if let Err(fault) =
                walked.and_then(|text| validator.as_ref().map_or(Ok(()), |validator| check(validator, &text)))
            {
                report(fault);
            }
            walks += 1;
        }
    }
    println!("{walks} walks, {steps} free steps");
    assert_eq!(faults, 0);
}
