//! What kind of business document a page says that it is, and its number.

mod stamps;

use std::fmt;

use serde::Deserialize;

use super::packs::Packs;
use super::{Grid, loose, loose_words};

/// A title stands in the head of its page.
const HEAD_LINES: usize = 40;
const HEAD_BYTES: usize = 3000;
/// From here on, a quote or an order with its number is only cited.
const CITING_LINES: usize = 20;
const MAX_TITLE_WORDS: usize = 5;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Invoice,
    CreditNote,
    Receipt,
    Quote,
    ProForma,
    PurchaseOrder,
    OrderConfirmation,
    DeliveryNote,
    Reminder,
    Statement,
    Draft,
    Void,
    /// It looks like an invoice, and says that it is none.
    Notice,
}

impl Kind {
    /// Whether it comes before an invoice, which then gives its number.
    fn is_cited(self) -> bool {
        matches!(self, Self::Quote | Self::PurchaseOrder | Self::OrderConfirmation | Self::DeliveryNote)
    }

    /// The kind that a title or a task's name spells.
    pub fn named(name: &str, packs: &Packs) -> Option<Self> {
        Self::of_list(packs.words("titles").list_of(&loose(name))?)
    }

    /// The lists of titles and stamps are named as `kinds` in a task names them.
    fn of_list(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Invoice => "an invoice",
            Self::CreditNote => "a credit note",
            Self::Receipt => "a receipt",
            Self::Quote => "a quote",
            Self::ProForma => "a pro forma invoice",
            Self::PurchaseOrder => "a purchase order",
            Self::OrderConfirmation => "an order confirmation",
            Self::DeliveryNote => "a delivery note",
            Self::Reminder => "a payment reminder",
            Self::Statement => "a statement of account",
            Self::Draft => "a draft",
            Self::Void => "a void document",
            Self::Notice => "a notice that says it is no invoice",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Title {
    pub kind: Kind,
    pub number: Option<String>,
    /// It is printed as a heading, and not only as the caption of its number.
    pub stands_alone: bool,
}

/// A cell that starts with the name of a kind.
struct Mention {
    kind: Kind,
    number: Option<String>,
    form: Form,
    line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// `QUOTE`, or `Quote` on a line of its own.
    Heading,
    /// `Quote 17 of 3 May`, with no colon.
    Numbered,
    /// `Quote no: 17`, as another document would cite it too.
    Caption,
}

impl Title {
    pub fn of(page: &str, packs: &'static Packs) -> Option<Self> {
        let head = &page[..page.floor_char_boundary(HEAD_BYTES)];
        let grid = Grid::new(head);
        let titled = Self::by_mentions(head, &mentions(head, &grid, packs), packs);
        let Some(kind) = stamps::stamped(head, &grid, titled.as_ref().map(|(title, line)| (title.kind, *line)), packs)
        else {
            return titled.map(|(title, _)| title);
        };
        let number = titled.and_then(|(title, _)| title.number).or_else(|| bare_number(head, packs));
        Some(Self { kind, number, stands_alone: true })
    }

    /// The title among `mentions` that is the document's own, and its line.
    fn by_mentions(head: &str, mentions: &[Mention], packs: &Packs) -> Option<(Self, usize)> {
        let has = |kind, form| mentions.iter().any(|own| own.kind == kind && own.form <= form);
        let invoice_line = mentions.iter().find(|own| own.kind == Kind::Invoice).map_or(usize::MAX, |own| own.line);
        let speaks_of_invoices = || loose_words(head).any(|word| Kind::named(&word, packs) == Some(Kind::Invoice));
        // An invoice cites its order, quote and delivery note, and a credit note or a reminder cites its invoice.
        let is_own = |own: &&Mention| match (own.kind, own.form) {
            (Kind::Invoice | Kind::Receipt, _) => true,
            (Kind::ProForma, Form::Heading) => {
                own.line <= invoice_line.saturating_add(2) || !has(Kind::Invoice, Form::Heading)
            }
            (Kind::CreditNote, Form::Heading) => own.line <= invoice_line || !has(Kind::Invoice, Form::Numbered),
            (Kind::CreditNote | Kind::ProForma | Kind::Reminder, _) => own.line <= invoice_line,
            (Kind::Statement, _) => !has(Kind::Invoice, Form::Caption),
            (_, Form::Heading) => own.line < invoice_line && !has(Kind::Invoice, Form::Numbered),
            _ if own.line >= CITING_LINES => false,
            (_, Form::Numbered) => !has(Kind::Invoice, Form::Caption) && !has(Kind::Receipt, Form::Caption),
            (Kind::PurchaseOrder | Kind::OrderConfirmation, Form::Caption) => false,
            (_, Form::Caption) => {
                !speaks_of_invoices() && invoice_line == usize::MAX && !has(Kind::Receipt, Form::Caption)
            }
        };
        let corrects = |own: &Mention| matches!(own.kind, Kind::CreditNote | Kind::ProForma);
        let chosen = mentions.iter().filter(is_own).min_by_key(|own| (!corrects(own), own.form))?;
        let numbers = |kind| mentions.iter().filter(move |own| own.kind == kind).find_map(|own| own.number.clone());
        let number = numbers(chosen.kind)
            .or_else(|| bare_number(head, packs))
            .or_else(|| numbers(Kind::Invoice).filter(|_| corrects(chosen)));
        let is_self_billed = chosen.kind == Kind::CreditNote
            && packs.words("headings.self_billing").iter().any(|word| loose(head).contains(&loose(word)));
        let stands_alone = chosen.form == Form::Heading || (chosen.form == Form::Numbered && !chosen.kind.is_cited());
        let kind = if is_self_billed { Kind::Invoice } else { chosen.kind };
        Some((Self { kind, number, stands_alone }, chosen.line))
    }

    /// Whether `line` is nothing but a title, perhaps with its number.
    pub fn is_heading(line: &str, packs: &Packs) -> bool {
        line.len() < 48
            && !line.contains('\t')
            && mention(line.trim(), 1, None, None, packs)
                .is_some_and(|own| own.form == Form::Heading || (own.form == Form::Numbered && !own.kind.is_cited()))
    }
}

/// Under a title, `No: 7` needs no other word.
fn bare_number(head: &str, packs: &Packs) -> Option<String> {
    head.lines().take(CITING_LINES).find_map(|line| {
        let (caption, rest) = line.trim().split_once([':', '\t'])?;
        let caption = caption.trim_end_matches(['.', ' ']);
        (caption == "#" || packs.has("captions.number", caption)).then(|| code(rest))?
    })
}

fn code(text: &str) -> Option<String> {
    let token = text.split(|c: char| c.is_whitespace() || "#:№°".contains(c)).find(|token| !token.is_empty())?;
    let is_page_count = token.split_once('/').is_some_and(|(page, pages)| page.len() == 1 && pages.len() == 1);
    (token.contains(|c: char| c.is_ascii_digit()) && !is_page_count)
        .then(|| token.trim_end_matches([',', '.']).to_owned())
}

fn mentions(head: &str, grid: &Grid, packs: &Packs) -> Vec<Mention> {
    let lines = &grid.lines[..grid.lines.len().min(HEAD_LINES)];
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        for (column, cell) in line.cells.iter().enumerate() {
            let beside = line.cells[column + 1..].iter().find(|cell| !cell.is_empty());
            let below = lines.get(index + 1).filter(|next| next.cells.len() == line.cells.len() && !next.follows_blank);
            let [beside, below] =
                [beside, below.map(|next| &next.cells[column])].map(|cell| Some(&head[cell?.clone()]));
            // `Credit note / Gutschrift`, `Invoice (pro forma)`, `Quote for a roof`.
            let cell = invoice_of_either(&head[cell.clone()], packs);
            let parts =
                cell.split(['(', ')', '–', '—']).flat_map(|part| part.split(" - ")).flat_map(|part| part.split(" / "));
            let mut parts = parts.map(|part| without_purpose(part, packs));
            // Only a title is remarked on by another.
            let first = parts.next().and_then(|part| mention(part.trim(), line.cells.len(), beside, below, packs));
            let is_title = first.is_some() || cell.split_whitespace().count() < 8 && index < CITING_LINES / 2;
            let others =
                parts.filter(|_| is_title).filter_map(|part| mention(part.trim(), line.cells.len(), None, None, packs));
            found.extend(
                first
                    .into_iter()
                    .chain(others.filter(|own| own.form == Form::Heading))
                    .map(|own| Mention { line: index, ..own }),
            );
        }
    }
    found
}

/// `Quote`, for `Quote for a roof`.
fn without_purpose<'a>(title: &'a str, packs: &Packs) -> &'a str {
    let opens_purpose = |&space: &usize| {
        title[space + 1..].split_once(' ').is_some_and(|(word, _)| packs.has("headings.purposes", word))
    };
    &title[..title.match_indices(' ').map(|(space, _)| space).find(opens_purpose).unwrap_or(title.len())]
}

/// `Invoice / Credit note` heads a form for both, on which the printed signs tell.
fn invoice_of_either<'a>(cell: &'a str, packs: &Packs) -> &'a str {
    let named = |kind| {
        cell.split('/').find(|part| mention(part.trim(), 1, None, None, packs).is_some_and(|own| own.kind == kind))
    };
    cell.contains('/').then(|| named(Kind::CreditNote).and(named(Kind::Invoice))).flatten().unwrap_or(cell)
}

fn mention(cell: &str, cells: usize, beside: Option<&str>, below: Option<&str>, packs: &Packs) -> Option<Mention> {
    let cell = cell.trim_start_matches(['#', '*', '-', '=', '>', ' ']);
    let (name, rest) =
        cell.split_at(cell.find(|c: char| c.is_ascii_digit() || "#:№°".contains(c)).unwrap_or(cell.len()));
    // The letters of a code such as `INV-7` are no part of the name.
    let is_in_code = rest.starts_with(|c: char| c.is_ascii_digit()) && !name.ends_with([' ', '.']);
    let name = if is_in_code { &name[..name.rfind(' ')?] } else { name };
    let rest = &cell[name.len()..];

    let mut words: Vec<String> =
        name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
    let mut is_numbered =
        words.pop_if(|last| packs.has("captions.number", last)).is_some() || rest.starts_with(['#', '№']);
    words.retain(|word| !packs.has("headings.qualifiers", word));
    let name_of_kind = words.concat();
    let compound = || {
        let stem = packs
            .words("captions.number_endings")
            .iter()
            .find_map(|end| Kind::named(name_of_kind.strip_suffix(end)?, packs));
        is_numbered |= stem.is_some();
        stem
    };
    // `Service Quote` and `ACME LTD PURCHASE ORDER` end in their kind, and `Payment due on receipt` is a sentence.
    let is_title_case = name.split_whitespace().all(|word| !word.starts_with(char::is_lowercase));
    let is_qualified = is_title_case
        && words.len() <= MAX_TITLE_WORDS
        && !words.iter().any(|word| packs.has("headings.of_sentences", word));
    let ending = || {
        (1..words.len())
            .filter(|_| is_qualified && !rest.contains(':'))
            .find_map(|from| Kind::named(&words[from..].concat(), packs))
    };
    let kind = Kind::named(&name_of_kind, packs).or_else(compound).or_else(ending)?;

    let is_only_code = |text: &&str| text.split_whitespace().count() == 1;
    let nearby = || beside.and_then(code).or_else(|| below.filter(is_only_code).and_then(code));
    let is_capitals = !name.contains(char::is_lowercase);
    let (form, number) = match code(rest) {
        Some(number) if !rest.contains(':') => (Form::Numbered, Some(number)),
        Some(number) => (Form::Caption, Some(number)),
        None if is_numbered || rest.contains(':') => (Form::Caption, Some(nearby()?)),
        // `Purchase order` may head a column, or caption the code beside or below it.
        None if !(is_capitals && cells == 1)
            && let Some(number) = nearby().filter(|_| cells < 3 && beside.is_none_or(|cell| is_only_code(&cell))) =>
        {
            (if kind == Kind::Invoice { Form::Numbered } else { Form::Caption }, Some(number))
        }
        // With a cell beside it, it may be the caption of an empty box.
        None if kind.is_cited()
            && !is_capitals
            && (beside.is_some() || (cells > 1 && packs.has("headings.fields_of_orders", &name_of_kind))) =>
        {
            return None;
        }
        None if cells < 3 || (is_capitals && kind == Kind::Invoice) => (Form::Heading, None),
        None => return None,
    };
    // Orders cite an `Estimate #` among their fields, a till may print `Albarán: 7`, and an invoice `Credit note: 3`.
    let is_bare_caption = form == Form::Caption && !is_numbered;
    let is_cited = match kind {
        Kind::Quote => {
            words.last().is_some_and(|last| packs.has("headings.fields_of_orders", last))
                && form != Form::Heading
                && (cells > 1 || form == Form::Caption)
        }
        Kind::Invoice | Kind::Receipt => false,
        _ => is_bare_caption,
    };
    (!is_cited).then_some(Mention { kind, number, form, line: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_what_its_heading_says_and_not_what_it_cites() {
        use Kind::*;
        for (page, kind, number) in [
            (
                "Ossel Ltd\tTAX INVOICE\nInvoice no: A-7\nQuote no: Q-1\nPurchase order\nPO-5",
                Some(Invoice),
                Some("A-7"),
            ),
            ("Invoice No\tDate\tPurchase Order\nA-7\t1 May\t55", Some(Invoice), Some("A-7")),
            ("Rechnungsnummer: 7\nLieferschein 55 vom 3.5.2031\nBestellung: 9", Some(Invoice), Some("7")),
            ("PRO-FORMA INVOICE\nInvoice no: 7", Some(ProForma), Some("7")),
            ("Credit Note\nCredit note # CN-3\nInvoice no: 7", Some(CreditNote), Some("CN-3")),
            ("INVOICE\nInvoice no: 8\nCredit note: CN-3", Some(Invoice), Some("8")),
            ("Angebot Nr. 2031-4\nVielen Dank", Some(Quote), Some("2031-4")),
            ("Quote number: Q-9\nTotal 5.00", Some(Quote), Some("Q-9")),
            ("D E L I V E R Y N O T E\nInvoice to follow", Some(DeliveryNote), None),
            ("PURCHASE ORDER\nPO no: 5\nInvoice to: Pell Dairy", Some(PurchaseOrder), None),
            ("Gutschrift (Selbst ausgestellte Rechnung)\nRechnungsnr. 4", Some(Invoice), Some("4")),
            ("Order 5\tEstimate # 8177", None, None),
            ("Invoice no: 8\nCredit note: CN-3 applied\nPurchase Order\nPO 4711", Some(Invoice), Some("8")),
            ("Rechnung Nr. 8\nIhre Bestellung\nGutschrift", Some(Invoice), Some("8")),
            ("INVOICE (PRO FORMA)\nNo: 8", Some(ProForma), Some("8")),
            ("Credit Note for Invoice A-0\nNumber: C-1", Some(CreditNote), Some("C-1")),
            ("Repair Estimate\nPayment Due On Receipt", Some(Quote), None),
            ("Purchase order no: 5\nPlease quote our reference\nTotal 5.00", None, None),
        ] {
            let title = Title::of(page, Packs::ready());
            let found =
                (title.as_ref().map(|title| title.kind), title.as_ref().and_then(|title| title.number.as_deref()));
            assert_eq!(found, (kind, number), "{page}");
        }
    }

    #[test]
    fn a_stamp_in_the_head_changes_what_a_bill_is() {
        use Kind::*;
        let kind = |page: &str| Title::of(page, Packs::ready()).map(|title| title.kind);
        let bill = "Invoice no: 7\nDate: 4 May 2031\nHinge 120.00\nTotal 120.00";
        for (heading, expected) in [
            ("KREDITNOTA", CreditNote),
            ("Refund", CreditNote),
            ("STORNO", CreditNote),
            ("CANCELLATION INVOICE", CreditNote),
            ("Hyvityslasku", CreditNote),
            ("*** VOID ***", Void),
            ("Invoice (cancelled)", Void),
            ("TAX INVOICE\nStatus: VOID", Void),
            ("VOID\nREFUND", Void),
            ("DRAFT", Draft),
            ("Draft tax invoice", Draft),
            ("RECHNUNG - ENTWURF", Draft),
            ("REMINDER", Reminder),
            ("2nd Reminder", Reminder),
            ("THIS IS NOT AN INVOICE", Notice),
            ("Void Studios Ltd", Invoice),
            ("Bank Draft", Invoice),
            ("No Refund", Invoice),
            ("[ ] Refund", Invoice),
        ] {
            assert_eq!(kind(&format!("Ossel Ltd\n{heading}\n{bill}")), Some(expected), "{heading}");
        }
        assert_eq!(kind(&format!("{bill}\nThis is not an invoice. Do not pay.")), Some(Notice));
        assert_eq!(kind("RECEIPT\n4 May 2031\nTea 2.00\nVOID\nTea -2.00\nThis is not an invoice"), Some(Receipt));
        assert_eq!(kind("REFUND\nGoods may be returned within 30 days."), None);
    }
}
