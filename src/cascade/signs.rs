//! A figure's sign is in doubt if a mark beside it is not understood. No model knows more of that than the page shows.

use rightshape_page::print::{Marking, PrintedNumber, decimal_of};
use rightshape_page::{Layout, line_around};

use super::verdict::Judge;
use crate::lint::{Findings, Violation, ViolationClass, rules};

pub(super) fn in_doubt(judge: &Judge<'_>, findings: &Findings) -> Vec<Violation> {
    let (task, layout) = (judge.task, &judge.subject.layout);
    let mut violations = Vec::new();
    for (pointer, place) in &findings.places {
        let value = findings.value.pointer(pointer).and_then(|value| decimal_of(value.as_number()?));
        let (Some(value), Some(place)) = (value, place) else { continue };
        let prints = [Some(place), layout.places_of(value).last()];
        if prints.iter().flatten().flat_map(|own| layout.numbers_in(own)).all(|own| own.marking == Marking::None) {
            continue;
        }
        let is_in_list = !task.linter().leaves.iter().any(|field| !field.in_list && field.path.pointer() == *pointer);
        // A sum stands below its parts, and may equal one of them.
        let prints = if is_in_list { &prints[..1] } else { &prints };
        let is_total = || task.totals().any(|path| path.pointer() == *pointer);
        let is_open = |number: &&PrintedNumber| match number.marking {
            Marking::None => false,
            // A table's reader may know a column of signs, and its counts have dashes for blanks.
            Marking::Unknown if is_in_list => value.is_sign_positive() && number.readings[0].scale() >= 2,
            Marking::Unknown => true,
            _ if is_in_list || value.is_sign_negative() => false,
            // A credit is money that one has, and so not money to pay. A debit is the reverse.
            Marking::Credit => is_total(),
            Marking::Debit => !is_total() && is_balance(number, layout),
        };
        let Some(number) = prints.iter().flatten().flat_map(|own| layout.numbers_in(own)).find(is_open) else {
            continue;
        };
        let line = layout.text[line_around(layout.text, number.range.start)].split_whitespace().collect::<Vec<_>>();
        let line: String = line.join(" ").chars().take(80).collect();
        let message =
            format!("may be {} or {}: a mark beside it may be a sign, in \"{line}\"", value.abs(), -value.abs());
        violations
            .push(Violation { class: ViolationClass::Final, ..Violation::new(rules::AMBIGUOUS, pointer, message) });
    }
    violations
}

fn is_balance(number: &PrintedNumber, layout: &Layout<'_>) -> bool {
    let line = layout.text[line_around(layout.text, number.range.start)].to_lowercase();
    let packs = layout.packs();
    packs.words("tables.carried").occur_in(&line) || packs.words("tables.balances").iter().any(|own| line.contains(own))
}
