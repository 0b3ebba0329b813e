//! Ticked and empty boxes, drawn in generated ways, in a PDF and in its scan.

use fastrand::Rng;

use super::ocr::in_process;
use super::pdf::{draw, pdf, with_objects};
use super::photos::{png, render};
use super::read;

const OPTIONS: [&str; 3] = ["Standard", "Express", "Overnight"];
const RING: &str = "1 .5 m 1 .776 .776 1 .5 1 c .224 1 0 .776 0 .5 c 0 .224 .224 0 .5 0 c .776 0 1 .224 1 .5 c h";

/// A frame and its tick, in a square whose side is 1.
fn style(random: &mut Rng) -> (String, String) {
    if random.u8(..5) == 0 {
        return (format!("{RING} S"), format!(".5 0 0 .5 .25 .25 cm {RING} f"));
    }
    let frames = [
        "0 0 1 1 re S",
        "0 0 m 1 0 l S 1 0 m 1 1 l S 1 1 m 0 1 l S 0 1 m 0 0 l S",
        "0 0 1 1 re .08 .08 .84 .84 re f*",
        "0 0 1 .07 re f 0 .93 1 .07 re f 0 0 .07 1 re f .93 0 .07 1 re f",
        "q .92 .95 1 rg 0 0 1 1 re B Q",
    ];
    let ticks = [
        "0 0 m 1 1 l 0 1 m 1 0 l S",
        ".2 .2 m .8 .8 l S .2 .8 m .8 .2 l S",
        ".11 w .2 .5 m .42 .22 l .82 .82 l S",
        "0 0 .6 RG .11 w .2 .55 m .42 .25 l 1.15 1.25 l S",
        ".22 .22 .56 .56 re f",
        "BT /F .9 Tf .2 .18 Td (X) Tj ET",
    ];
    (random.choice(frames).unwrap().into(), random.choice(ticks).unwrap().into())
}

/// A page's content, and its options as they should be read.
fn question(random: &mut Rng, top: u32) -> (String, Vec<String>) {
    let ((frame, tick), ticked, side) = (style(random), random.usize(..3), random.u32(8..13));
    let (is_column, is_label_first) = (random.bool(), random.u8(..4) == 0);
    let (mut content, mut expected) = (draw(&[(50, top, "Which service do you want?")]), Vec::new());
    for (option, index) in OPTIONS.iter().zip(0..) {
        let (x, y) = if is_column { (50, top + 20 + 20 * index) } else { (50 + 110 * index, top + 20) };
        let (box_x, label_x) = if is_label_first { (x + 52, x) } else { (x, x + side + 5) };
        let is_ticked = index as usize == ticked;
        let tick = if is_ticked { tick.as_str() } else { "" };
        content += &format!("q {side} 0 0 {side} {box_x} {} cm .07 w {frame} {tick} Q\n", 799 - y);
        content += &draw(&[(label_x, y, option)]);
        let mark = if is_ticked { "[x]" } else { "[ ]" };
        expected.push(if is_label_first { format!("{option} {mark}") } else { format!("{mark} {option}") });
    }
    (content, expected)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_drawn_box_is_read_with_its_label() {
    let mut random = Rng::with_seed(27);
    for _ in 0..60 {
        let (content, expected) = question(&mut random, 100);
        let text = squeezed(&read("a.pdf", pdf(&[&content])).text);
        assert_eq!(text, format!("Which service do you want? {}", expected.join(" ")), "{content}");
    }
}

#[test]
fn a_scanned_box_is_read_with_its_label() {
    let Some(reader) = in_process() else { return };
    let mut random = Rng::with_seed(28);
    for dots in [150.0, 200.0, 300.0] {
        let questions: Vec<_> = (0..4).map(|index| question(&mut random, 40 + 90 * index)).collect();
        let content: String = questions.iter().map(|(content, _)| content.as_str()).collect();
        let scan = png(&render(pdf(&[&content]), dots / 72.0, [30, 20, 340, 380]));
        let text = squeezed(&reader.read_bytes("a.png", &scan).unwrap().text);
        let expected = questions.iter().map(|(_, options)| format!("Which service do you want? {}", options.join(" ")));
        assert_eq!(text, expected.collect::<Vec<_>>().join(" "), "{dots} dpi\n{content}");
    }
}

#[test]
fn bullets_cells_and_boxed_digits_are_no_boxes() {
    let label = draw(&[(90, 100, "Express")]);
    for (shapes, expected) in [
        ("76 699 8 8 re f".to_owned(), "Express"),
        (format!("q 8 0 0 8 76 699 cm .1 w {RING} S Q"), "Express"),
        ("50 697 12 12 re 62 697 12 12 re 74 697 12 12 re S".into(), "Express"),
        (format!("74 697 12 12 re S {}", draw(&[(77, 100, "7")])), "7 Express"),
        ("1 G 76 699 9 9 re S".into(), "Express"),
        ("76 699 9 9 re S q 0 0 9 9 re W n 76 699 m 85 708 l 76 708 m 85 699 l S Q".into(), "[ ] Express"),
    ] {
        assert_eq!(read("a.pdf", pdf(&[&format!("{shapes}\n{label}")])).text, expected, "{shapes}");
    }
}

#[test]
fn the_boxes_of_symbol_fonts_are_read() {
    let widths = format!("/FirstChar 32/LastChar 255/Widths[{}]", "891 ".repeat(224));
    for (font, [empty, ticked]) in [
        (format!("/Subtype/TrueType/BaseFont/Wingdings-Regular{widths}"), ["\\250", "\\376"]),
        (format!("/Subtype/TrueType/BaseFont/Wingdings/Encoding/WinAnsiEncoding{widths}"), ["o", "x"]),
        ("/Subtype/Type1/BaseFont/Wingdings".into(), ["\\157", "\\375"]),
        (format!("/Subtype/TrueType/BaseFont/Wingdings#202{widths}"), ["\\243", "R"]),
    ] {
        let content = format!(
            "BT 50 700 Td /S 10 Tf ({empty}) Tj /F 10 Tf ( Box ) Tj /S 10 Tf ({ticked}) Tj /F 10 Tf ( Roll) Tj ET"
        );
        let file = with_objects(&content, &format!("/S<</Type/Font{font}>>"), "", &[]);
        assert_eq!(read("a.pdf", file).text, "[ ] Box [x] Roll", "{font}");
    }
    // A tick that is printed over an empty box.
    let content = "BT 50 700 Td /S 12 Tf (o) Tj /F 10 Tf ( Box) Tj ET BT 51 700 Td /S 9 Tf (4) Tj ET";
    let file = with_objects(content, "/S<</Type/Font/Subtype/Type1/BaseFont/ZapfDingbats>>", "", &[]);
    assert_eq!(read("a.pdf", file).text, "[x] Box");
}
