//! What EN 16931 says of an invoice in either syntax: its code lists and its sums.

use rightshape_page::print::currency;
use rust_decimal::Decimal;

use crate::structure::EInvoice;

/// The codes of UNTDID 1001 that rule BR-CL-01 allows.
const CREDIT_NOTES: &str = "81 83 261 262 296 308 381 396 420 458 502 503 532";
const INVOICES: &str = "71 80 82 84 102 130 202 203 204 211 218 219 295 326 331 380 382 383 384 385 386 387 388 389 390 393 \
    394 395 456 457 471 472 473 500 501 527 553 575 623 633 751 780 817 870 875 876 877 935";
const PRO_FORMA: &str = "325";
const SELF_BILLED: &str = "261 389 471 473 500 501 502 527";
/// UBL needs an order's number beside a sales order's, and Peppol writes this where there is none.
const NO_ORDER: [&str; 2] = ["NA", "N/A"];

/// What a file states besides the values that a task may ask for.
#[derive(Default)]
pub(super) struct Stated {
    pub type_code: Option<String>,
    pub is_test: bool,
    pub accounts: Vec<String>,
    /// The sum of the rows (BT-106), the allowances and the charges on the whole (BT-107, BT-108), and the tax (BT-110).
    pub rows: Option<Decimal>,
    pub allowances: Option<Decimal>,
    pub charges: Option<Decimal>,
    pub tax: Option<Decimal>,
    /// What was paid before (BT-113), and the rounding (BT-114).
    pub prepaid: Option<Decimal>,
    pub rounding: Option<Decimal>,
    /// An extension nests its rows, so that not each one counts.
    pub has_nested_rows: bool,
    /// An extension withholds tax or collects for others, which changes what is due.
    pub has_other_payments: bool,
}

pub(super) fn apply(mut invoice: EInvoice, stated: &Stated) -> EInvoice {
    let code = stated.type_code.as_deref().unwrap_or("380");
    let is_among = |codes: &str| codes.split_whitespace().any(|own| own == code);
    invoice.title = match code {
        PRO_FORMA => "Pro forma invoice",
        _ if is_among(CREDIT_NOTES) => "Credit note",
        _ => "Invoice",
    }
    .into();
    invoice.is_self_billed = is_among(SELF_BILLED);
    if !is_among(CREDIT_NOTES) && !is_among(INVOICES) && code != PRO_FORMA {
        invoice.faults.push(format!("its type code {code} is that of no invoice or credit note (BR-CL-01)"));
    }
    if let Some(unknown) = invoice.currency.as_ref().filter(|own| !currency::is_code(own)) {
        invoice.faults.push(format!("its currency {unknown} is no code of ISO 4217 (BR-CL-04)"));
    }
    if stated.is_test {
        invoice.faults.push("it is marked as a test".into());
    }
    invoice.order_number.take_if(|number| NO_ORDER.iter().any(|none| number.eq_ignore_ascii_case(none)));

    // The same element holds accounts that are no IBAN.
    let is_iban = |account: &&String| {
        let start = account.as_bytes().get(..4).unwrap_or_default();
        account.len() > 14 && start[..2].iter().all(u8::is_ascii_uppercase) && start[2..].iter().all(u8::is_ascii_digit)
    };
    let mut ibans = stated.accounts.iter().filter(is_iban).cloned();
    (invoice.iban, invoice.other_ibans) = (ibans.next(), ibans.collect());
    let faults = broken_sums(&invoice, stated);
    invoice.faults.extend(faults);
    invoice
}

/// A sum is checked if the file has all its parts: the smaller profiles leave some out.
fn broken_sums(invoice: &EInvoice, stated: &Stated) -> Vec<String> {
    let decimal = |text: Option<&String>| text?.parse::<Decimal>().ok();
    let sum = |parts: &[Option<Decimal>]| parts.iter().try_fold(Decimal::ZERO, |sum, part| sum.checked_add((*part)?));
    let sum_of_any = |parts: Vec<Option<Decimal>>| if parts.is_empty() { None } else { sum(&parts) };
    let optional = |part: Option<Decimal>| part.or(Some(Decimal::ZERO));
    let less = |part: Option<Decimal>| optional(part).map(|part| -part);
    let [net, total, due] = [&invoice.net, &invoice.total, &invoice.amount_due].map(|own| decimal(own.as_ref()));
    let rows = sum_of_any(invoice.items.iter().map(|item| decimal(Some(&item.amount))).collect());
    let rows = if stated.has_nested_rows { None } else { rows };
    let taxes = sum_of_any(invoice.taxes.iter().map(|(_, amount)| decimal(Some(amount))).collect());
    let adjusted = sum(&[stated.rows.or(rows), less(stated.allowances), optional(stated.charges)]);
    // A file with no sum of its rows is of the smallest profile, which has no place for what was paid.
    let states_payments = stated.rows.is_some() || stated.prepaid.is_some() || rows.is_some();
    let to_pay = sum(&[total, less(stated.prepaid), optional(stated.rounding)]);
    let to_pay = if states_payments && !stated.has_other_payments { to_pay } else { None };

    let sums = [
        ("BR-CO-10", "the sum of its rows", stated.rows, rows, invoice.items.len()),
        ("BR-CO-13", "its net total", net, adjusted, if stated.rows.is_some() { 1 } else { invoice.items.len() }),
        ("BR-CO-14", "its tax", stated.tax, taxes, invoice.taxes.len()),
        ("BR-CO-15", "its total", total, sum(&[net.or(adjusted), stated.tax.or(taxes)]), 1),
        ("BR-CO-16", "its amount due", due, to_pay, 1),
    ];
    let broken = |(rule, name, given, worked_out, parts): (&str, &str, Option<Decimal>, Option<Decimal>, usize)| {
        let (given, worked_out) = given.zip(worked_out)?;
        // Factur-X's extended profile allows a cent for each part that was rounded.
        let is_off = given.checked_sub(worked_out)?.abs() > Decimal::new(parts as i64, 2);
        is_off.then(|| format!("{name} is {given}, and its parts give {worked_out} ({rule})"))
    };
    sums.into_iter().filter_map(broken).collect()
}
