//! Draws a table at random: its columns, its rows, and the ways in which it is laid out.

use fastrand::Rng;
use rightshape::Task;

const NAMES: [&str; 12] =
    ["Hinge", "Bolt", "Washer", "Clamp", "Spacer", "Runner", "Knob", "Latch", "Gasket", "Pulley", "Rivet", "Valve"];
const WORDS: [&str; 10] = ["brass", "heavy", "with", "narrow", "for", "outdoor", "use", "coated", "spare", "long"];
const GROUPS: [&str; 4] = ["Fixings", "Consumables", "Fittings", "Seals"];
const PLACES: [&str; 5] = ["North shed", "Mill", "Dryer", "Quay", "Boiler house"];
const MONTHS: [&str; 4] = ["Mar", "Apr", "May", "Jun"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One cell for all rows of a group.
    Merged,
    Code,
    /// It may wrap.
    Name,
    Date,
    /// It may be empty.
    Place,
    Count,
    /// It may be empty.
    Weight,
    Cost,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub kind: Kind,
    /// The heading over it and its neighbour, if there is one.
    pub upper: &'static str,
    pub heading: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Row,
    Heading,
    Sum,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub role: Role,
    pub cells: Vec<String>,
    pub opens_group: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    pub lines: Vec<Line>,
    /// The rows that must be read, with their cells joined by bars.
    pub expected: Vec<String>,
    asks_for_group: bool,
}

impl Kind {
    pub fn is_figure(self) -> bool {
        matches!(self, Self::Count | Self::Weight | Self::Cost)
    }
}

/// `1234567` hundredths as `12,345.67`.
pub fn money(cents: i64) -> String {
    let whole = (cents.abs() / 100).to_string();
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|group| std::str::from_utf8(group).unwrap()).collect();
    format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, groups.join(","), cents.abs() % 100)
}

impl Table {
    /// With `may_merge`, the first column may have one cell for several rows.
    pub fn draw(random: &mut Rng, may_merge: bool) -> Self {
        let column = |kind, upper, heading| Column { kind, upper, heading };
        let is_merged = may_merge && random.u8(..4) == 0;
        let has_headings = !is_merged && random.u8(..3) == 0;
        let has_sums = !is_merged && random.u8(..3) == 0;
        let mut columns = Vec::from_iter(is_merged.then(|| column(Kind::Merged, "", "Range")));
        columns.extend([column(Kind::Code, "", "Part"), column(Kind::Name, "", "Name")]);
        columns.extend(random.bool().then(|| column(Kind::Date, "", "Checked")));
        columns.extend(random.bool().then(|| column(Kind::Place, "", "Place")));
        if random.u8(..3) == 0 {
            for upper in ["Ordered", "Held"] {
                columns.extend([column(Kind::Count, upper, "Boxes"), column(Kind::Cost, upper, "Worth")]);
            }
        } else {
            columns.push(column(Kind::Count, "", "Boxes"));
            columns.extend(random.bool().then(|| column(Kind::Weight, "", "Net weight")));
            columns.extend(random.bool().then(|| column(Kind::Cost, "", "Worth")));
        }

        let asks_for_group = has_headings && random.bool();
        let mut table = Self { columns, lines: Vec::new(), expected: Vec::new(), asks_for_group };
        for group in &GROUPS[..random.usize(1..=GROUPS.len())] {
            let width = table.columns.len();
            if has_headings {
                let mut cells = vec![String::new(); width];
                cells[0] = (*group).into();
                table.lines.push(Line { role: Role::Heading, cells, opens_group: false });
            }
            let mut sums = vec![0; width];
            for place in 0..random.usize(2..8) {
                table.add_row(random, group, place == 0, &mut sums);
            }
            if has_sums {
                let cell = |(column, sum): (&Column, &i64)| match column.kind {
                    Kind::Code => "Subtotal".into(),
                    Kind::Count => sum.to_string(),
                    Kind::Cost => money(*sum),
                    _ => String::new(),
                };
                let cells = table.columns.iter().zip(&sums).map(cell).collect();
                table.lines.push(Line { role: Role::Sum, cells, opens_group: false });
            }
        }
        table
    }

    fn add_row(&mut self, random: &mut Rng, group: &str, opens_group: bool, sums: &mut [i64]) {
        let (mut cells, mut values) = (Vec::new(), Vec::new());
        for (column, sum) in self.columns.iter().zip(sums) {
            let same = |text: String| (text.clone(), text);
            let (print, value) = match column.kind {
                Kind::Merged => same(group.into()),
                Kind::Code => same(format!("{}{}-{}", random.uppercase(), random.uppercase(), 100 + self.lines.len())),
                Kind::Name => {
                    let words =
                        (0..*random.choice(&[0, 1, 1, 2, 6, 9]).unwrap()).map(|_| *random.choice(&WORDS).unwrap());
                    let words: Vec<_> = words.collect();
                    same([*random.choice(&NAMES).unwrap()].into_iter().chain(words).collect::<Vec<_>>().join(" "))
                }
                Kind::Date => {
                    let (day, month) = (random.u8(1..29), random.usize(..MONTHS.len()));
                    (format!("{day} {} 2031", MONTHS[month]), format!("2031-{:02}-{day:02}", month + 3))
                }
                Kind::Place | Kind::Weight if random.u8(..4) == 0 => same(String::new()),
                Kind::Place => same((*random.choice(&PLACES).unwrap()).into()),
                Kind::Weight => same(format!("{}.{}", random.u8(..), random.u8(1..10))),
                Kind::Count => {
                    let count = random.i64(1..900);
                    *sum += count;
                    same(count.to_string())
                }
                Kind::Cost => {
                    let cents = random.i64(-5_000..400_000);
                    *sum += cents;
                    (money(cents), (cents as f64 / 100.0).to_string())
                }
            };
            cells.push(print);
            values.push(value);
        }
        values.extend(self.asks_for_group.then(|| group.to_owned()));
        self.expected.push(values.join("|"));
        self.lines.push(Line { role: Role::Row, cells, opens_group });
    }

    pub fn task(&self) -> Task {
        let member = |column: &Column| {
            let name = format!("{} {}", column.upper, column.heading).trim().to_lowercase().replace(' ', "_");
            let kind = match column.kind {
                Kind::Date => ":date",
                Kind::Place => "?",
                Kind::Count => ":integer",
                Kind::Weight => ":number?",
                Kind::Cost => ":number",
                _ => "",
            };
            name + kind
        };
        let members: Vec<_> =
            self.columns.iter().map(member).chain(self.asks_for_group.then(|| "group".into())).collect();
        super::list_task("stock", "", &members.join(" "))
    }
}
