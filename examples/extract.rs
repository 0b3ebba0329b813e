//! `cargo run --release --example extract -- grammars/receipt/sample.txt`

use rightshape::cascade::Tier;
use rightshape::{Cascade, Document, Task};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a text file that holds a receipt")?;
    let document = Document::new(&path, std::fs::read_to_string(&path)?);

    let cascade = Cascade::new(Tier::open("smollm2-360m")?);
    let record = cascade.extract(&Task::load("receipt")?, &document);

    if record.is_accepted() {
        println!("{:#}", record.value);
    }
    for violation in &record.violations {
        println!("{} {}: {}", violation.rule, violation.field, violation.message);
    }
    Ok(())
}
