//! The standard formats, as patterns. Each is compiled once for the process, on first use.

use std::sync::{Arc, OnceLock};

use super::pattern::{automaton, parse};
use super::{Language, UNBOUNDED};
use crate::error::TooComplex;

const HEX: &str = "[0-9A-Fa-f]";
const MONTH_DAY: &str = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
const LEAP_YEAR: &str = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)";
const CLOCK: &str = r"([01]\d|2[0-3]):[0-5]\d";
const OCTET: &str = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
/// RFC 3987's `ucschar` and `iprivate`.
const IRI_LETTERS: &str = concat!(
    r"\xA0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{10000}-\u{1FFFD}\u{20000}-\u{2FFFD}\u{30000}-\u{3FFFD}",
    r"\u{E1000}-\u{EFFFD}"
);
const IRI_PRIVATE: &str = r"\uE000-\uF8FF\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}";
const POINTER: &str = "(/([^~/]|~[01])*)*";

struct Definition {
    pattern: String,
    /// Where `pattern` leaves out rare forms: a pattern that misses none.
    outer: Option<String>,
    max_length: u32,
}

fn exact(pattern: String) -> Definition {
    Definition { pattern, outer: None, max_length: UNBOUNDED }
}

fn date() -> String {
    format!(r"(\d{{4}}-{MONTH_DAY}|{LEAP_YEAR}-02-29)")
}

/// A leap second is admitted in UTC only.
fn time(before: &str) -> Definition {
    let ending = format!(r"(\.\d+)?([Zz]|[+-]{CLOCK})");
    Definition {
        outer: Some(format!(r"{before}{CLOCK}:([0-5]\d|60){ending}")),
        ..exact(format!(r"{before}({CLOCK}:[0-5]\d{ending}|23:59:60(\.\d+)?([Zz]|[+-]00:00))"))
    }
}

fn duration() -> String {
    let time = r"T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)";
    format!(r"P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({time})?|{time}|\d+W)")
}

fn ipv4() -> String {
    format!(r"({OCTET}\.){{3}}{OCTET}")
}

fn ipv6() -> String {
    let group = format!("{HEX}{{1,4}}");
    let last_two = format!("({group}:{group}|{})", ipv4());
    let mut forms = vec![format!("({group}:){{6}}{last_two}")];
    for before in 0..=7 {
        let head = if before == 0 { String::new() } else { format!("(({group}:){{0,{}}}{group})?", before - 1) };
        forms.push(match before {
            7 => format!("{head}::"),
            6 => format!("{head}::{group}"),
            _ => format!("{head}::({group}:){{{}}}{last_two}", 5 - before),
        });
    }
    format!("({})", forms.join("|"))
}

/// Leaves out labels with `--` in their third and fourth place, whose validity depends on Punycode.
fn hostname() -> String {
    let (end, inner) = ("[A-Za-z0-9]", "[A-Za-z0-9-]");
    let label = format!("{end}({inner}{{0,2}}{end}|{inner}({end}{inner}|-{end}){inner}{{0,58}}{end})?");
    format!(r"{label}(\.{label})*")
}

fn email() -> Definition {
    let atom = r"[\w!#$%&'*+/=?^`{|}~-]+";
    let local = format!(r#"(?=[^@]{{1,64}}@)({atom}(\.{atom})*|"[ !#-?A-\[\]-~]+")"#);
    let domain = format!(r"({}|\[({}|IPv6:{})\])", hostname(), ipv4(), ipv6());
    Definition { pattern: format!("{local}@{domain}"), outer: Some(r"[^]+@[^]+".into()), max_length: 254 }
}

/// RFC 3986, or RFC 3987 if `international`.
fn uri(international: bool, relative: bool) -> Definition {
    let (letters, private) = if international { (IRI_LETTERS, IRI_PRIVATE) } else { ("", "") };
    let with = |more: &str| format!(r"([\w.~!$&'()*+,;={letters}{more}-]|%{HEX}{HEX})");
    let host = format!(r"(\[({}|[Vv]{HEX}+\.[\w.~!$&'()*+,;=:-]+)\]|{}*)", ipv6(), with(""));
    let (segment, path) = (with(":@"), with(":@/"));
    let rooted = format!(r"//({}*@)?{host}(:\d*)?(/{path}*)?|/({segment}{path}*)?", with(":"));
    let scheme = "[A-Za-z][A-Za-z0-9+.-]*:";
    let start = match relative {
        true => format!("(({scheme})?({rooted})?|{scheme}{segment}{path}*|{}+(/{path}*)?)", with("@")),
        false => format!("{scheme}({rooted}|{segment}{path}*)?"),
    };
    let pattern = format!(r"{start}(\?{}*)?(#{}*)?", with(&format!(":@/?{private}")), with(":@/?"));
    Definition { outer: international.then(|| r#"[^\0- "<>\\^`{|}]*"#.into()), ..exact(pattern) }
}

fn uri_template() -> String {
    let character = format!(r"(\w|%{HEX}{HEX})");
    let variable = format!(r"{character}(\.?{character})*(:[1-9]\d{{0,3}}|\*)?");
    format!(r#"([^\0- "%<>\\^`{{|}}\x7F]|%{HEX}{HEX}|\{{[+#./;?&=,!@|]?{variable}(,{variable})*\}})*"#)
}

type Define = fn() -> Definition;

const FORMATS: [(&str, Define); 16] = [
    ("date", || exact(date())),
    ("time", || time("")),
    ("date-time", || time(&format!("{}[Tt]", date()))),
    ("duration", || exact(duration())),
    ("email", email),
    ("hostname", || {
        let label = "[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?";
        Definition { pattern: hostname(), outer: Some(format!(r"{label}(\.{label})*")), max_length: 253 }
    }),
    ("ipv4", || exact(ipv4())),
    ("ipv6", || exact(ipv6())),
    ("uri", || uri(false, false)),
    ("uri-reference", || uri(false, true)),
    ("iri", || uri(true, false)),
    ("iri-reference", || uri(true, true)),
    ("uri-template", || exact(uri_template())),
    ("uuid", || exact(format!("{HEX}{{8}}(-{HEX}{{4}}){{3}}-{HEX}{{12}}"))),
    ("json-pointer", || exact(POINTER.into())),
    ("relative-json-pointer", || exact(format!(r"(0|[1-9]\d*)(#|{POINTER})"))),
];

/// The strings of a format; `None` for an unknown one, which is only an annotation.
pub(crate) fn format(name: &str) -> Result<Option<Arc<Language>>, TooComplex> {
    static COMPILED: [OnceLock<Arc<Language>>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    if matches!(name, "regex" | "idn-email" | "idn-hostname") {
        return Err(TooComplex("no finite automaton of a usable size describes this format"));
    }
    let compile = |Definition { pattern, outer, max_length }| {
        let whole = |pattern: String| automaton(&parse(&format!("^{pattern}$"))?);
        Language::with_outer(whole(pattern)?, outer.map(whole).transpose()?, 0, max_length)
    };
    Ok(FORMATS.iter().zip(&COMPILED).find(|(format, _)| format.0 == name).map(|((_, define), compiled)| {
        compiled.get_or_init(|| compile(define()).ok().flatten().expect("built-in formats compile")).clone()
    }))
}
