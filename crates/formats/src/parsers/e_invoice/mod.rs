//! Electronic invoices: UBL, and the CII of ZUGFeRD, Factur-X and XRechnung.

mod cii;
mod rules;
mod ubl;

use std::cell::RefCell;
use std::fmt::Write;

use rightshape_page::name_as_phrase;
use roxmltree::{Document, Node};
use rust_decimal::Decimal;

use super::{Parsed, html};
use crate::Unreadable;
use crate::structure::{EInvoice, EItem, Member};

/// Longer values are attached files.
const MAX_VALUE_BYTES: usize = 4000;
/// One wrong habit shows in every row, and a few of them say enough.
const MAX_FAULTS: usize = 5;

/// A bare XML file. Its text has the invoice as it would be printed, and then every other value.
pub(super) fn parse(bytes: &[u8]) -> Result<Parsed, Unreadable> {
    let xml = html::decode(bytes, None)?;
    let tree = Document::parse(&xml)
        .map_err(|error| Unreadable::invalid(format!("the e-invoice is not valid XML: {error}; get a new copy")))?;
    let invoice = read(tree.root_element())
        .ok_or(Unreadable::invalid("it is no UBL or CII invoice; rename it to .txt to read it as text"))?;
    let text = format!("{}\n\n{}", summary(&invoice), details(tree.root_element()));
    let notes = invoice.faults.iter().map(|fault| format!("the e-invoice breaks EN 16931: {fault}")).collect();
    let member = Member { range: 0..text.len(), e_invoice: Some(invoice), ..Member::default() };
    Ok(Parsed { members: vec![member], notes, ..text.into() })
}

/// The invoice in a file that a PDF embeds, if it is one.
pub(super) fn embedded(bytes: &[u8]) -> Option<EInvoice> {
    let invoice = read(Document::parse(&html::decode(bytes, None).ok()?).ok()?.root_element())?;
    Some(EInvoice { has_print: true, ..invoice })
}

fn read(root: Node) -> Option<EInvoice> {
    let reader = Reader::default();
    let (invoice, stated) = match root.tag_name().name() {
        "CrossIndustryInvoice" | "CrossIndustryDocument" => cii::read(root, &reader),
        "Invoice" | "CreditNote" if root.tag_name().namespace()?.contains(":ubl:") => ubl::read(root, &reader),
        _ => return None,
    };
    Some(rules::apply(EInvoice { faults: reader.faults.into_inner(), ..invoice }, &stated))
}

/// The elements at a path of names, each of which may have alternatives: `A|B/C`.
fn all<'a, 'x>(node: Node<'a, 'x>, path: &str) -> Vec<Node<'a, 'x>> {
    path.split('/').fold(vec![node], |nodes, names| {
        let children = nodes.into_iter().flat_map(|node| node.children());
        children.filter(|child| names.split('|').any(|name| child.tag_name().name() == name)).collect()
    })
}

fn content(node: Node) -> Option<String> {
    let words: Vec<_> =
        node.children().filter(Node::is_text).flat_map(|text| text.text()).flat_map(str::split_whitespace).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

fn text(node: Node, path: &str) -> Option<String> {
    all(node, path).into_iter().find_map(content)
}

/// Reads typed values, and notes each one that is there and is not of its type.
#[derive(Default)]
struct Reader {
    faults: RefCell<Vec<String>>,
}

impl Reader {
    fn typed<T>(&self, node: Node, path: &str, kind: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (element, content) = all(node, path).into_iter().find_map(|own| Some((own, content(own)?)))?;
        let value = parse(&content);
        let mut faults = self.faults.borrow_mut();
        if value.is_none() && faults.len() < MAX_FAULTS {
            let shown: String = content.chars().take(40).collect();
            faults.push(format!("its {} is \"{shown}\", which is not {kind}", element.tag_name().name()));
        }
        value
    }

    fn decimal(&self, node: Node, path: &str) -> Option<Decimal> {
        self.typed(node, path, "a decimal number", |text| text.parse().ok())
    }

    fn amount(&self, node: Node, path: &str) -> Option<String> {
        Some(self.decimal(node, path)?.to_string())
    }

    /// `20310415`, or `2031-04-15` with or without a zone.
    fn date(&self, node: Node, path: &str) -> Option<String> {
        let parse = |text: &str| text.replace('-', "").get(..8)?.parse::<jiff::civil::Date>().ok();
        Some(self.typed(node, path, "a date", parse)?.to_string())
    }

    /// A price may be given for 100 pieces.
    fn unit_price(&self, price: Node, value: &str, base: &str) -> Option<String> {
        let [value, base] = [value, base].map(|path| self.decimal(price, path));
        match base.filter(|base| !base.is_zero() && *base != Decimal::ONE) {
            Some(base) => Some(value?.checked_div(base)?.round_dp(10).normalize().to_string()),
            None => Some(value?.to_string()),
        }
    }
}

/// Whether an amount is in the invoice's currency. Its tax may be given a second time, in that of the seller's books.
fn is_in(currency: Option<&str>, amount: Node) -> bool {
    amount.attribute("currencyID").zip(currency).is_none_or(|(own, currency)| own == currency)
}

fn summary(invoice: &EInvoice) -> String {
    let lines = |pairs: &[(&str, &Option<String>)], between: &str| -> String {
        pairs.iter().filter_map(|(caption, value)| Some(format!("{caption}{between}{}\n", value.as_ref()?))).collect()
    };
    let head = [
        ("Supplier", &invoice.supplier),
        ("Supplier's tax number", &invoice.supplier_tax_id),
        ("Bill to", &invoice.buyer),
        ("Invoice number", &invoice.number),
        ("Invoice date", &invoice.issue_date),
        ("Due date", &invoice.due_date),
        ("Order number", &invoice.order_number),
        ("Currency", &invoice.currency),
        ("IBAN", &invoice.iban),
    ];
    let mut text = format!("{}\n\n{}\nDescription\tQuantity\tUnit price\tAmount\n", invoice.title, lines(&head, ": "));
    for EItem { description, quantity, unit_price, amount } in &invoice.items {
        let cells = [description, quantity, unit_price].map(|cell| cell.as_deref().unwrap_or_default());
        let _ = writeln!(text, "{}\t{amount}", cells.join("\t"));
    }
    text += &format!("\n{}", lines(&[("Net total", &invoice.net)], "\t"));
    for (rate, amount) in &invoice.taxes {
        let _ = writeln!(text, "VAT{}\t{amount}", rate.as_ref().map(|rate| format!(" {rate}%")).unwrap_or_default());
    }
    text += &lines(&[("Total", &invoice.total), ("Amount due", &invoice.amount_due)], "\t");
    text.trim_end().into()
}

/// What the summary has no place for, such as addresses and notes: a line for each group of values that is no sum.
fn details(root: Node) -> String {
    let is_figure =
        |node: &Node| ["Amount", "Quantity", "Percent", "Code"].iter().any(|end| node.tag_name().name().ends_with(end));
    let is_wanted =
        |node: &Node| !is_figure(node) || ["PostcodeCode", "IdentificationCode"].contains(&node.tag_name().name());
    let line = |group: Node| {
        let value = |node: Node| {
            let content = content(node).filter(|content| content.len() <= MAX_VALUE_BYTES)?;
            Some(format!("{}: {content}", name_as_phrase(node.tag_name().name())))
        };
        let values: Vec<_> = group.children().filter(Node::is_element).filter(is_wanted).filter_map(value).collect();
        let mut path: Vec<_> = group.ancestors().take_while(|node| *node != root).take(3).collect();
        path.reverse();
        let path: Vec<_> = path.iter().map(|node| name_as_phrase(node.tag_name().name())).collect();
        (!values.is_empty()).then(|| format!("{} - {}", path.join(", "), values.join("; ")))
    };
    root.descendants().filter(Node::is_element).filter_map(line).collect::<Vec<_>>().join("\n")
}
