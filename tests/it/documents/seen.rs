//! Text counts if it leaves ink. Each generator crosses the ways to hide text with the ways to state a style.

use fastrand::Rng;

use super::markup::archive;
use super::{pick, read};

const CASES: u64 = 120;

#[track_caller]
fn assert_seen(name: &str, file: impl AsRef<[u8]>, is_seen: bool, source: &str) {
    let text = read(name, file).text;
    assert!(text.contains("Printed") && text.contains("Probe") == is_seen, "{source}\n{text}");
}

#[test]
fn html_counts_as_a_browser_draws_it() {
    let hiding = [
        "display:none",
        "visibility:hidden",
        "color:#fff",
        "color:rgb(250,250,250)",
        "color:hsl(0 0% 100%)",
        "color:transparent",
        "color:rgba(0,0,0,.01)",
        "color:navy;background:navy",
        "background:#000",
        "color:var(--paper)",
        "font-size:0",
        "font:0/0 a",
        "font-size:1px",
        "font-size:.05em",
        "opacity:0",
        "opacity:2%",
        "filter:opacity(0)",
        "height:0;overflow:hidden",
        "max-height:0px;overflow-y:clip",
        "width:1px;overflow:hidden",
        "position:absolute;left:-9999px",
        "position:fixed;top:-100vh",
        "text-indent:-999em",
        "margin:0 0 0 -5000px",
        "position:absolute;clip:rect(1px, 1px, 1px, 1px)",
        "clip-path:inset(50%)",
        "clip-path:circle(0)",
        "transform:scale(0)",
        "transform:translateX(-2000px)",
        "text-decoration:underline line-through",
        "DISPLAY : NONE /* no */",
        "display:none !important;display:block",
    ];
    let showing = [
        "color:#fff;background:#036",
        "color:#999",
        "color:yellow",
        "font-size:7px",
        "opacity:.5",
        "height:0",
        "color:white;background:url(a.png)",
        "color:#fff;background:linear-gradient(red, blue)",
        "height:40px;overflow:hidden",
        "position:absolute;left:50%;margin-left:-600px",
        "opacity:0;animation:in 1s forwards",
        "display:none;display:block",
        "color:transparent;background-clip:text",
        "color:nonsense",
        "height:0;padding-bottom:50%;overflow:hidden",
    ];
    let selectors =
        [".a", "#b", "div.a", "body > div.a", "p + div", "[data-c]", "div:not(.z)", "a:hover, .a", ":is(.z, .a)"];
    let applying = [
        "*",
        "@charset 'utf-8';*",
        "@media only screen{*}",
        "@media (min-width:600px){*}",
        "/* } */*",
        "@layer a{*}",
        "@font-face{src:url(a)}*",
    ];
    let idle = ["@media (max-width:480px){*}", "@media (prefers-color-scheme:dark){*}", "@media print{*}"];
    for seed in 0..3 * CASES {
        let random = &mut Rng::with_seed(seed);
        let is_hidden = seed % 3 > 0;
        let style = pick(random, if is_hidden { &hiding[..] } else { &showing });
        let (is_inline, is_idle) = (random.u8(..4) == 0, random.u8(..5) == 0);
        let rule = format!("{}{{{style}}}", pick(random, &selectors));
        let (before, after) = pick(random, if is_idle { &idle[..] } else { &applying }).rsplit_once('*').unwrap();
        let (sheet, own) = if is_inline { (String::new(), style) } else { (format!("{before}{rule}{after}"), "") };
        let probe = pick(random, &["Probe", "<b><i>Probe</i></b>", "<table><tr><td>Probe</table>"]);
        let page = format!(
            "<!doctype html><style>{sheet}</style><style>:root{{--paper:#fff}}</style><p>Printed</p>\
             <div class=a id=b data-c style='{own}'>{probe}</div>"
        );
        assert_seen("a.html", &page, !is_hidden || (is_idle && !is_inline), &page);
    }
}

#[test]
fn html_inherits_and_overrules_as_css_does() {
    for (body, is_seen) in [
        ("<div style='font-size:0'><span style='font-size:14px'>Probe</span></div>", true),
        ("<div style='visibility:hidden'><b style='visibility:visible'>Probe</b></div>", true),
        ("<div style='opacity:0'><b style='opacity:1'>Probe</b></div>", false),
        ("<table bgcolor=003366><tr><td><font color=white>Probe</font></table>", true),
        ("<font color='#FFFFFF'>Probe</font>", false),
        ("<style>#b{display:block}.a.a{display:none}</style><p class=a id=b>Probe", true),
        ("<style>p.a{display:none!important}</style><p class=a style='display:block'>Probe", false),
        ("<style>.a{display:none}@media print{.a{display:block}}</style><p class=a>Probe", true),
        ("<div style='height:20px;line-height:20px;overflow:hidden'>Shown<br>Probe</div>", false),
        ("<div style='height:20px;overflow:auto'>Shown<br>Probe</div>", true),
        ("<div style='height:20px;overflow:hidden'><p>One<p>Two<p>Three</div>Probe", true),
    ] {
        assert_seen("a.html", format!("<p>Printed</p>{body}"), is_seen, body);
    }
}

#[test]
fn docx_counts_as_word_draws_it() {
    let dark = "<w:shd w:val='clear' w:fill='1F3864'/>";
    let white = "<w:color w:val='FFFFFF'/>";
    let looks = [
        (white, false),
        ("<w:color w:val='F8F8F8'/>", false),
        ("<w:color w:val='000000' w:themeColor='background1'/>", false),
        ("<w:vanish/>", false),
        ("<w:strike/>", false),
        ("<w:dstrike w:val='true'/>", false),
        ("<w:sz w:val='2'/>", false),
        ("<w:highlight w:val='black'/>", false),
        ("<w14:textFill><w14:noFill/></w14:textFill>", false),
        (&format!("<w:color w:val='1F3864'/>{dark}"), false),
        (&format!("{white}{dark}"), true),
        (dark, true),
        ("<w:vanish w:val='0'/>", true),
        ("<w:color w:val='808080'/>", true),
        ("<w:sz w:val='12'/>", true),
    ];
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let (look, is_seen) = pick(random, &looks);
        let style = pick(random, &["Base", "Derived"]);
        let paragraph = |paragraph: &str, run: &str| {
            format!("<w:p><w:pPr>{paragraph}</w:pPr><w:r><w:rPr>{run}</w:rPr><w:t>Probe</w:t></w:r></w:p>")
        };
        let probe = match random.u8(..4) {
            0 => paragraph("", look),
            1 => paragraph("", &format!("<w:rStyle w:val='{style}'/>")),
            2 => paragraph(&format!("<w:pStyle w:val='{style}'/>"), ""),
            _ => format!(
                "<w:tbl><w:tblPr><w:tblStyle w:val='{style}'/></w:tblPr><w:tr><w:tc>{}</w:tc></w:tr></w:tbl>",
                paragraph("", "")
            ),
        };
        let styles = format!(
            "<w:styles><w:style w:styleId='Base'><w:rPr>{look}</w:rPr></w:style>\
             <w:style w:styleId='Derived'><w:basedOn w:val='Base'/></w:style></w:styles>"
        );
        let body = format!("<w:document><w:body><w:p><w:r><w:t>Printed</w:t></w:r></w:p>{probe}</w:body></w:document>");
        assert_seen(
            "a.docx",
            archive(&[("word/document.xml", &body), ("word/styles.xml", &styles)]),
            is_seen,
            &format!("{look} {probe}"),
        );
    }
}

#[test]
fn white_text_in_word_is_seen_on_what_lies_behind_it() {
    let white = "<w:p><w:r><w:rPr><w:color w:val='FFFFFF'/></w:rPr><w:t>Probe</w:t></w:r></w:p>";
    let styles = "<w:styles><w:style w:styleId='Grid'><w:tblStylePr w:type='firstRow'><w:tcPr><w:shd w:fill='000080'/></w:tcPr>\
        </w:tblStylePr></w:style></w:styles>";
    let table = |rows: [&str; 2]| {
        let rows = rows.map(|cell| format!("<w:tr><w:tc>{cell}</w:tc></w:tr>")).concat();
        format!("<w:tbl><w:tblPr><w:tblStyle w:val='Grid'/></w:tblPr>{rows}</w:tbl>")
    };
    let shape = |text: &str| {
        format!(
            "<w:p><w:r><wp:anchor behindDoc='1'><wp:extent cy='508000'/><wps:wsp><wps:spPr><a:solidFill><a:srgbClr val='000080'/>\
             </a:solidFill></wps:spPr><w:txbxContent>{text}</w:txbxContent></wps:wsp></wp:anchor></w:r></w:p>"
        )
    };
    for (probe, is_seen) in [
        (table([white, ""]), true),
        (table(["", white]), false),
        (shape(white), true),
        (shape("") + white, true),
        (shape("") + &"<w:p/>".repeat(5) + white, false),
    ] {
        let body = format!("<w:document><w:p><w:r><w:t>Printed</w:t></w:r></w:p>{probe}</w:document>");
        assert_seen("a.docx", archive(&[("word/document.xml", &*body), ("word/styles.xml", styles)]), is_seen, &probe);
    }
}

#[test]
fn only_the_headers_and_notes_in_use_are_read() {
    let probe = "<w:p><w:r><w:t>Probe</w:t></w:r></w:p>";
    let links = "<Relationships><Relationship Id='f' Type='a/footer' Target='footer1.xml'/></Relationships>";
    for (kind, section, settings, is_seen) in [
        ("default", "", "", true),
        ("first", "", "", false),
        ("first", "<w:titlePg/>", "", true),
        ("even", "", "", false),
        ("even", "", "<w:evenAndOddHeaders/>", true),
    ] {
        let body = format!(
            "<w:document><w:p><w:r><w:t>Printed</w:t></w:r></w:p><w:sectPr><w:footerReference w:type='{kind}' r:id='f'/>{section}</w:sectPr></w:document>"
        );
        let file = archive(&[
            ("word/document.xml", &*body),
            ("word/_rels/document.xml.rels", links),
            ("word/settings.xml", &format!("<w:settings>{settings}</w:settings>")),
            ("word/footer1.xml", &format!("<w:ftr>{probe}</w:ftr>")),
            ("word/footnotes.xml", &format!("<w:footnotes><w:footnote w:id='7'>{probe}</w:footnote></w:footnotes>")),
        ]);
        assert_seen("a.docx", file, is_seen, &body);
    }
}

#[test]
fn xlsx_counts_as_excel_draws_it() {
    let looks = [
        ("<color rgb='FFFFFFFF'/>", false),
        ("<color theme='0'/>", false),
        ("<color indexed='9'/>", false),
        ("<color theme='0' tint='-0.03'/>", false),
        ("<strike/>", false),
        ("<sz val='1'/>", false),
        ("<color theme='0' tint='-0.5'/>", true),
        ("<strike val='0'/>", true),
        ("<color rgb='00FF0000'/>", true),
    ];
    for seed in 0..CASES / 2 {
        let random = &mut Rng::with_seed(seed);
        let ((font, is_seen), is_on_dark) = (pick(random, &looks), random.bool());
        let styles = format!(
            "<fonts><font/><font>{font}</font></fonts><fills><fill><patternFill patternType='none'/></fill><fill>\
             <patternFill patternType='solid'><fgColor rgb='FF000080'/></patternFill></fill></fills>\
             <cellXfs><xf/><xf fontId='1' fillId='{fill}'/><xf fillId='{fill}'/></cellXfs>",
            fill = u8::from(is_on_dark)
        );
        let probe = if random.bool() {
            "<c r='B1' s='1' t='inlineStr'><is><t>Probe</t></is></c>".to_owned()
        } else {
            format!("<c r='B1' s='2' t='inlineStr'><is><r><t>Its </t></r><r><rPr>{font}</rPr><t>Probe</t></r></is></c>")
        };
        let sheet = format!("<sheetData><row r='1'>{}{probe}</row></sheetData>", super::sheets::text("A1", "Printed"));
        let is_seen = is_seen || (is_on_dark && font.contains("color"));
        assert_seen("a.xlsx", super::sheets::workbook(&sheet, &styles, ""), is_seen, &format!("{styles} {probe}"));
    }
}

#[test]
fn odt_counts_as_libreoffice_draws_it() {
    let looks = [
        ("color='#ffffff'", false),
        ("display='none'", false),
        ("font-size='5%'", false),
        ("color='#000000' opacity='0%'", false),
        ("text-line-through-type='single'", false),
        ("color='#000080' background-color='#000080'", false),
        ("use-window-font-color='true' opacity='0%'", true),
        ("color='#ffffff' background-color='#000080'", true),
        ("text-line-through-style='none'", true),
        ("font-size='6pt'", true),
    ];
    for seed in 0..CASES / 2 {
        let random = &mut Rng::with_seed(seed);
        let ((look, is_seen), name) = (pick(random, &looks), pick(random, &["Base", "Derived"]));
        let (family, tag) = pick(random, &[("paragraph", "h"), ("text", "span")]);
        let styles =
            format!("<a><styles><style name='Base' family='{family}'><text-properties {look}/></style></styles></a>");
        let content = format!(
            "<a><automatic-styles><style name='Derived' family='{family}' parent-style-name='Base'/></automatic-styles>\
             <body><text><p>Printed</p><{tag} style-name='{name}'>Probe</{tag}></text></body></a>"
        );
        let file = archive(&[("mimetype", ""), ("styles.xml", &*styles), ("content.xml", &*content)]);
        assert_seen("a.odt", file, is_seen, &format!("{styles} {content}"));
    }
}

#[test]
fn rtf_counts_as_word_draws_it() {
    for (look, is_seen) in [
        (r"\v", false),
        (r"\cf1", false),
        (r"\strike", false),
        (r"\deleted", false),
        (r"\fs2", false),
        (r"\cf2\highlight2", false),
        (r"\*\unknown", false),
        (r"\footerf", false),
        (r"\cf1\chcbpat2", true),
        (r"\v\plain", true),
        (r"\strike0", true),
        (r"\footer", true),
    ] {
        let file = format!(
            r"{{\rtf1{{\colortbl;\red255\green255\blue255;\red0\green0\blue128;}}Printed\par{{{look} Probe}}}}"
        );
        assert_seen("a.rtf", &file, is_seen, &file);
    }
}

#[test]
fn check_boxes_read_alike_in_every_format() {
    let html = [
        "<input type=checkbox> Yes <input type=radio checked> No",
        "<label><input type=checkbox style='display:none'>Yes</label> <label><input type=checkbox checked style='opacity:0'>No</label>",
        "<font face=Wingdings>o</font> Yes <span style='font-family:\"Wingdings 2\"'>R</span> No",
        "<span role=checkbox></span>Yes <span role=checkbox aria-checked=true></span>No",
    ];
    for page in html {
        assert_eq!(read("a.html", page).text, "[ ] Yes [x] No", "{page}");
    }
    let run =
        |font: &str, text: &str| format!("<w:r><w:rPr><w:rFonts w:ascii='{font}'/></w:rPr><w:t>{text}</w:t></w:r>");
    let runs =
        [run("Wingdings", "\u{f0a8}"), run("Arial", " Yes "), run("Wingdings", "þ"), run("Arial", " No")].concat();
    assert_eq!(read("a.docx", super::markup::docx(&format!("<w:p>{runs}</w:p>"))).text, "[ ] Yes [x] No");
    let rtf = r#"{\rtf1{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\ffres25\ffdefres0}}}{\fldrslt}}Yes {\field{\*\fldinst SYMBOL 254 \\f "Wingdings"}{\fldrslt x}} No}"#;
    assert_eq!(read("a.rtf", rtf).text, "[ ] Yes [x] No");
}
