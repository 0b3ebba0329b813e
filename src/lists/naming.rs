//! Which source each member of a list is, as far as the headings say it.

use rightshape_page::grids::{Content, phrase_in};
use rightshape_page::table::Column;
use rightshape_page::{loose, loose_words, name_as_phrase};

use super::Wanted;
use super::table::{Source, Table};
use super::wishes::{Polarity, clauses};
use crate::lint::{ListKind, Member};
use crate::shape::FieldKind;

// How well a heading names a member. These are ranks, not rates: only their order counts.
/// The description spells out which of several it is: `Value date` for `date`.
const QUALIFIED: f32 = 1.1;
const SAME: f32 = 1.0;
/// The heading's lowest line is the same, or it is the two sides of an amount.
const NEARLY_SAME: f32 = 0.96;
/// The heading has all the name's words, and others. The fewer those are, the more is added.
const HAS_ALL_WORDS: f32 = 0.7;
/// A bill's pack knows both for the same column, or nothing else has the member's type.
const SAME_KIND: f32 = 0.65;
/// From this rank up, a heading plainly names a member.
const PLAIN: f32 = 0.6;
const UNHEADED_LABELS: f32 = 0.58;
/// A heading of more words only mentions a name of one.
const LONGEST_FOR_ONE_WORD: usize = 5;
const TIE: f32 = 0.005;

/// A member's source.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Named {
    pub source: Option<Source>,
    /// Whether nothing else can be meant. With no source, the table plainly has none for it.
    pub is_plain: bool,
    pub rank: f32,
}

/// A member's names, each as words.
struct Names {
    name: Vec<String>,
    /// Its title, and the short clauses of its description.
    others: Vec<Vec<String>>,
}

/// The same word, or its plural, or the start of a compound.
fn is_same_word(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
    let is_stem = short.len() >= 4 && !short.starts_with(char::is_numeric) && long.starts_with(short);
    one == other || (is_stem && (long.len() - short.len() <= 2 || short.len() >= 6))
}

fn are_same_words(one: &[String], other: &[String]) -> bool {
    let is_wordwise = one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same_word(one, other));
    !one.is_empty() && (is_wordwise || one.concat() == other.concat())
}

impl Wanted<'_> {
    /// The words of `text`, with one word for each set of synonyms.
    fn canonical(&self, text: &str) -> Vec<String> {
        let synonyms = self.layout.packs().words("synonyms");
        let signs = text.matches(['%', '#']).map(str::to_owned);
        loose_words(text).chain(signs).map(|word| synonyms.list_of(&word).map_or(word, str::to_owned)).collect()
    }

    fn names(&self, member: &Member) -> Names {
        const MOST_WORDS: usize = 6;
        let shape = self.shape_of(member);
        let name = self.canonical(&name_as_phrase(member.field.path.0.last().map_or("", String::as_str)));
        // What follows a `not`, or the first sentence, names other columns.
        let about = shape.description.as_deref().unwrap_or_default().split(';').next().unwrap_or_default();
        let is_positive =
            |clause: &Vec<String>| phrase_in(self.layout.packs().words("lists.without"), &clause[..1]).is_none();
        let about = clauses(about).into_iter().take_while(is_positive).filter(|clause| clause.len() <= MOST_WORDS);
        let others = shape.title.iter().cloned().chain(about.map(|clause| clause.join(" ")));
        Names { name, others: others.map(|other| self.canonical(&other)).collect() }
    }

    /// Whether the cells of `source` are of the member's type.
    pub fn fits(&self, member: &Member, table: &Table<'_>, source: Source) -> bool {
        let content = table.content(source);
        let is_sides = matches!(source, Source::Sides { .. });
        match member.field.kind {
            FieldKind::Number => matches!(content, Content::Number | Content::Blank),
            FieldKind::Date => matches!(content, Content::Date | Content::Blank),
            FieldKind::Choice | FieldKind::Boolean => self.has_choices(member, table, source),
            _ => !is_sides,
        }
    }

    fn rank(&self, member: &Member, names: &Names, table: &Table<'_>, source: Source) -> f32 {
        let packs = self.layout.packs();
        let heading = table.heading(source);
        let is_amount = names.name.iter().any(|word| packs.has("tables.amounts", word));
        let is_signed = matches!(self.polarity(member), Polarity::Negative(_));
        let has_both_sides = match source {
            Source::Sides { .. } => true,
            Source::Column(index) => table.has_lost_sides(index, self.layout),
            Source::Group => false,
        };
        if has_both_sides && self.fits(member, table, source) {
            let is_named = is_signed || member.field.kind == FieldKind::Choice || (is_amount && names.name.len() == 1);
            return if is_named { NEARLY_SAME } else { 0.0 };
        }

        if source == Source::Group && names.name.iter().any(|word| packs.has("lists.groups", word)) {
            return SAME_KIND;
        }

        // The labels of a table's rows often have no heading, and a schema lists them first.
        let is_first = member.field.kind == FieldKind::Text && member.key == self.list.members[0].key;
        if is_first && source == Source::Column(0) && heading.is_empty() && table.grid.has_header() {
            return UNHEADED_LABELS;
        }

        let whole = self.canonical(&heading.join(" "));
        let lowest = heading.last().map(|lowest| self.canonical(lowest)).unwrap_or_default();
        let is_heading = |name: &Vec<String>| are_same_words(name, &whole);
        let has_name = |words: &[String]| names.name.iter().all(|own| words.iter().any(|word| is_same_word(own, word)));
        if names.others.iter().any(|other| is_heading(other) && other.len() > names.name.len() && has_name(other)) {
            return QUALIFIED;
        }
        if is_heading(&names.name) || names.others.iter().any(is_heading) {
            return SAME;
        }
        if !self.fits(member, table, source) {
            return 0.0;
        }
        if [&names.name].into_iter().chain(&names.others).any(|name| are_same_words(name, &lowest)) {
            return NEARLY_SAME;
        }

        let mut rest = whole.clone();
        let mut shared = 0.0;
        for own in &names.name {
            if let Some(place) = rest.iter().position(|word| is_same_word(own, word)) {
                rest.remove(place);
                shared += 1.0;
            }
        }
        let (of_name, of_heading) = (shared / names.name.len().max(1) as f32, shared / whole.len().max(1) as f32);
        let is_of_bill =
            self.list.kind == ListKind::Items || matches!(member.column, Some(Column::Name | Column::Quantity));
        let is_same_kind =
            is_of_bill && member.column.is_some() && Column::named(&heading.join(" "), packs) == member.column;
        let are_amounts =
            is_amount && names.name.len() == 1 && whole.iter().any(|word| packs.has("tables.amounts", word));
        if of_name == 1.0 && (names.name.len() > 1 || whole.len() <= LONGEST_FOR_ONE_WORD) {
            // Between two headings that mostly say something else, the shorter is no likelier.
            let closeness = if of_heading < 0.4 { 0.0 } else { 0.25 * of_heading };
            let is_of_other_type = member.field.kind == FieldKind::Text && table.content(source).is_typed();
            HAS_ALL_WORDS + closeness - if is_of_other_type { 2.0 * TIE } else { 0.0 }
        } else if is_same_kind || are_amounts {
            SAME_KIND + 0.04 * of_name
        } else {
            (PLAIN - 0.05) * (0.8 * of_name + 0.2 * of_heading)
        }
    }

    /// The sources that are left for `member`, once the plain names have taken theirs.
    pub fn options(&self, member: usize, table: &Table<'_>, named: &[Named]) -> Vec<Source> {
        let member = &self.list.members[member];
        let taken: Vec<_> = named.iter().filter(|own| own.is_plain).filter_map(|own| own.source).collect();
        let is_free = |source: &Source| {
            let is_part = |other: &Source| match (*other, *source) {
                (Source::Sides { out, into }, Source::Column(own))
                | (Source::Column(own), Source::Sides { out, into }) => own == out || own == into,
                _ => other == source,
            };
            !taken.iter().any(is_part)
                && (table.content(*source) != Content::Blank || !table.heading(*source).is_empty())
        };
        table
            .sources(self.layout)
            .into_iter()
            .filter(is_free)
            .filter(|source| self.fits(member, table, *source))
            .collect()
    }

    /// One for each member.
    pub fn name_sources(&self, table: &Table<'_>) -> Vec<Named> {
        let (members, sources) = (&self.list.members, table.sources(self.layout));
        let mut ranked = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let names = self.names(member);
            let own = sources.iter().map(|&source| (self.rank(member, &names, table, source), index, source));
            ranked.extend(own.filter(|(rank, ..)| *rank > 0.0));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut named = vec![Named::default(); members.len()];
        for &(rank, member, source) in &ranked {
            // An amount and its side are two members from one source.
            let is_shared = |other: usize| {
                members[other].field.kind != members[member].field.kind && matches!(source, Source::Sides { .. })
            };
            let is_open = |named: &[Named], member: usize, source: Source| {
                named[member].source.is_none()
                    && named.iter().enumerate().all(|(other, own)| own.source != Some(source) || is_shared(other))
            };
            if !is_open(&named, member, source) {
                continue;
            }
            let is_rival = |&(other_rank, other, other_source): &(f32, usize, Source)| {
                let competes = (other == member) != (other_source == source) && !is_shared(other);
                competes
                    && (other_rank - rank).abs() < TIE
                    && is_open(&named, other, other_source)
                    && !(other == member && self.are_equal(&members[member], table, [source, other_source]))
            };
            let is_plain = rank >= PLAIN && !ranked.iter().any(is_rival);
            named[member] = Named { source: Some(source), is_plain, rank };
        }
        for member in 0..members.len() {
            if !named[member].is_plain {
                named[member] = self.by_type(member, table, &named);
            }
        }
        named
    }

    /// What is left for a member that no heading plainly names.
    fn by_type(&self, index: usize, table: &Table<'_>, named: &[Named]) -> Named {
        let (member, own) = (&self.list.members[index], named[index]);
        let mut options = self.options(index, table, named);
        if options.is_empty() {
            return Named {
                source: None,
                is_plain: self.may_be_null(member) && member.field.kind != FieldKind::Choice,
                rank: 0.0,
            };
        }
        if member.field.kind == FieldKind::Text && options.iter().any(|source| !table.content(*source).is_typed()) {
            options.retain(|source| !table.content(*source).is_typed());
        }
        if matches!(self.polarity(member), Polarity::Negative(_)) && options.len() > 1 {
            options.retain(|source| {
                !self.layout.packs().words("tables.carried").occur_in(&table.heading(*source).join(" "))
            });
        }
        let Some(&first) = options.first() else { return own };
        if !options[1..].iter().all(|other| self.are_equal(member, table, [first, *other])) {
            // Of two dates, the first is right for most rows whichever is meant.
            let is_date = member.field.kind == FieldKind::Date && member.required;
            return Named { source: own.source.or(is_date.then_some(first)), ..own };
        }
        let is_like = |(other, named): (&Member, &Named)| !named.is_plain && other.field.kind == member.field.kind;
        let is_only_member = self.list.members.iter().zip(named).filter(|pair| is_like(*pair)).count() == 1;
        // A heading that says nothing, or only part of the name, does not speak against it.
        let heading = table.heading(first).join(" ");
        let is_silent = heading.is_empty() && first != Source::Group;
        let is_date = member.field.kind == FieldKind::Date && self.names(member).name.len() == 1;
        let is_part = own.source == Some(first)
            && self
                .canonical(&heading)
                .iter()
                .all(|word| self.names(member).name.iter().any(|own| is_same_word(own, word)));
        // Without headings, only the form of a ledger says what its columns are.
        let is_known =
            table.grid.has_header() || (table.grid.is_pattern && table.content(Source::Column(0)) == Content::Date);
        let is_plain = is_only_member
            && is_known
            && !loose(&self.name()).is_empty()
            && (is_silent || is_date || is_part)
            && (member.required || is_part);
        if is_plain || is_only_member {
            Named { source: Some(first), is_plain, rank: own.rank.max(if is_plain { SAME_KIND } else { 0.0 }) }
        } else {
            own
        }
    }

    /// Whether it makes no difference which of two sources is meant.
    fn are_equal(&self, member: &Member, table: &Table<'_>, [one, other]: [Source; 2]) -> bool {
        let (Source::Column(one), Source::Column(other)) = (one, other) else { return false };
        let text = |row: &rightshape_page::grids::Row, column: usize| self.layout.cell_text(&row.cells[column]);
        member.field.kind == FieldKind::Date && table.grid.data_rows().all(|row| text(row, one) == text(row, other))
    }
}
