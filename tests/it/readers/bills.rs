//! Invoices in several layouts and languages, generated from a seed with their labels for the `payable` task.

use fastrand::Rng;
use rightshape::Document;
use serde_json::{Value, json};

const ITEMS: &str = "Hosting August|Taxi to site|Internet access|Brass hinge 40 mm|Tax advice|Service call|Total station hire|\
    Oak plank|Delivery van repair|Paper A4|Net curtain|Cash box|Safety boots|Cable 3 m|Site survey|Design review";
/// Number, date, header, subtotal, tax, total, shipping, deposit, balance and carried sum.
const LANGUAGES: [&str; 3] = [
    "Invoice no:|Invoice date:|Description\tQty\tUnit price\tAmount|Subtotal|VAT|Total|Shipping|Deposit paid|Balance due|Carried forward",
    "Rechnungsnummer:|Rechnungsdatum:|Bezeichnung\tMenge\tEinzelpreis\tBetrag|Zwischensumme|MwSt.|Gesamtbetrag|Versand|Anzahlung|Zahlbetrag|Übertrag",
    "Facture n°|Date de facture :|Désignation\tQté\tPrix unitaire\tMontant|Sous-total|TVA|Total TTC|Livraison|Acompte|Net à payer|À reporter",
];

pub fn documents(seed: u64, count: usize) -> Vec<Document> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|index| invoice(&mut random, index)).collect()
}

fn invoice(random: &mut Rng, index: usize) -> Document {
    let language = random.usize(..LANGUAGES.len());
    let words: Vec<_> = LANGUAGES[language].split('|').collect();
    let print = |cents: i64| format!("{}{}{:02}", cents / 100, if language == 0 { '.' } else { ',' }, cents % 100);
    let value = |cents: i64| json!(cents as f64 / 100.0);
    let (number, day) = (format!("R-{}", random.u32(1000..9999)), random.u8(13..29));
    let mut text =
        format!("Ossel Tools Ltd\n2 Dock Road\n\n{} {number}\n{} {day}.03.2031\n\n{}\n", words[0], words[1], words[2]);

    let mut names: Vec<_> = ITEMS.split('|').collect();
    random.shuffle(&mut names);
    let (count, page_break) = (random.usize(1..9), random.usize(2..14));
    let (mut items, mut net): (Vec<Value>, i64) = (Vec::new(), 0);
    for (row, name) in names[..count].iter().enumerate() {
        if row == page_break {
            text += &format!("{0}\t{1}\nPage 1\n\n{2}\n{0}\t{1}\n", words[9], print(net), words[2]);
        }
        let (quantity, price) = (random.i64(1..6), random.i64(150..40_000));
        let figures = format!("\t{quantity}\t{}\t{}\n", print(price), print(quantity * price));
        let (printed, description) = match random.u8(..8) {
            0 => (format!("{name} for the{figures}north wing\n"), format!("{name} for the north wing")),
            1 => (format!("{name}{figures}Serial no: {}\n", random.u32(10_000..99_999)), name.to_string()),
            _ => (format!("{name}{figures}"), name.to_string()),
        };
        text += &printed;
        net += quantity * price;
        items.push(json!({"description": description, "quantity": quantity, "unit_price": value(price), "amount": value(quantity * price)}));
    }

    text += &format!("{}\t{}\n", words[3], print(net));
    let shipping = if random.bool() { random.i64(300..2000) } else { 0 };
    if shipping > 0 {
        text += &format!("{}\t{}\n", words[6], print(shipping));
    }
    let rate = random.i64(5..24);
    let tax = (net + shipping) * rate / 100;
    let total = net + shipping + tax;
    text += &format!("{} {rate}%\t{}\n{}\t{} €\n", words[4], print(tax), words[5], print(total));
    let mut expected = json!({
        "supplier": "Ossel Tools Ltd", "invoice_number": number, "issue_date": format!("2031-03-{day}"), "currency": "EUR",
        "total": value(total), "amount_due": null, "taxes": [{"rate": rate, "amount": value(tax)}], "line_items": items,
    });
    if random.u8(..4) == 0 {
        text += &format!("{}\t{}\n{}\t{} €\n", words[7], print(total / 3), words[8], print(total - total / 3));
        expected["amount_due"] = value(total - total / 3);
    }
    if random.bool() {
        text = text.replace('\t', "    ");
    }
    let mut document = Document::new(format!("bill-{index}"), text);
    document.expected = Some(expected);
    document
}
