//! Text in a PDF counts if it leaves ink. The cases are generated, and a real renderer says which are seen.

use fastrand::Rng;

use super::pdf::{stream, with_objects};
use super::photos::render;
use super::read;

const RESOURCES: &str = "/ExtGState<</Clear<</ca 0/CA 0>>/Faint<</ca 0.02/CA 0.02>>/Half<</ca 0.6/CA 0.6>>\
    /Multiply<</BM/Multiply>>/Lighten<</BM/Lighten>>/Difference<</BM/Difference>>\
    /Shut<</SMask<</S/Luminosity/G 6 0 R>>>>/Open<</SMask<</S/Luminosity/G 7 0 R>>>>>>\
    /XObject<</Dark 8 0 R/Light 9 0 R/Group 10 0 R>>/Pattern<</Tiles 11 0 R>>\
    /Shading<</Night<</ShadingType 2/ColorSpace/DeviceGray/Coords[0 0 600 0]\
    /Function<</FunctionType 2/Domain[0 1]/C0[0]/C1[0.02]/N 1>>>>>>";
const FIGURE: &str = "BT /F 10 Tf 60 700 Td (120.00) Tj ET ";

/// What may lie under the figure or over it.
const PAINT: [&str; 17] = [
    "0 g 50 690 90 25 re f",
    "1 g 50 690 90 25 re f",
    "0.9 0.1 0.1 rg 50 690 90 25 re f",
    "1 g 0 650 m 300 650 l 0 900 l f",
    "1 g 40 680 110 45 re 50 690 90 25 re f*",
    "1 G 20 w 50 703 m 140 703 l S",
    "0 G 50 690 90 25 re S",
    "1 g 100 690 90 25 re f",
    "/Half gs 1 g 50 690 90 25 re f",
    "/Multiply gs 1 1 0 rg 50 690 90 25 re f",
    "/Shut gs 1 g 50 690 90 25 re f",
    "0 0 9 9 re W n 1 g 50 690 90 25 re f",
    "90 0 0 25 50 690 cm /Dark Do",
    "90 0 0 25 50 690 cm /Light Do",
    "50 690 90 25 re W n /Night sh",
    "/Pattern cs /Tiles scn 50 690 90 25 re f",
    "/Half gs /Group Do",
];

/// How the figure itself may be drawn.
const STATES: [&str; 19] = [
    "1 g",
    "0.97 g",
    "0.6 g",
    "0.9 0.1 0.1 rg",
    "0 0 0 0 k",
    "3 Tr",
    "1 Tr",
    "2 Tr",
    "/Clear gs",
    "/Faint gs",
    "/Half gs",
    "/Lighten gs",
    "/Difference gs 1 g",
    "/Shut gs",
    "/Open gs",
    "0 0 50 50 re W n",
    "55 695 60 20 re W n",
    "0 0 m 600 0 l 600 800 l W n",
    "0 0 600 800 re 50 690 90 25 re W* n",
];

fn file(content: &str) -> Vec<u8> {
    let form = "/Subtype/Form/BBox[0 0 600 800]/Group<</S/Transparency/CS/DeviceGray>>";
    let picture = "/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8";
    let tiles = "/PatternType 1/PaintType 1/TilingType 1/BBox[0 0 50 50]/XStep 50/YStep 50/Resources<<>>";
    let objects = [
        stream(form, b"0 g 0 0 600 800 re f"),
        stream(form, b"1 g 0 0 600 800 re f"),
        stream(picture, &[0]),
        stream(picture, &[255]),
        stream(form, b"1 g 50 690 90 25 re f"),
        stream(tiles, b"0 g 0 0 50 50 re f"),
    ];
    with_objects(content, "", RESOURCES, &objects)
}

fn text(content: &str) -> String {
    read("a.pdf", file(&format!("q {content} Q BT /F 10 Tf 60 750 Td (Bill) Tj ET"))).text
}

#[test]
fn a_figure_is_read_if_and_only_if_a_renderer_shows_it() {
    let (mut random, mut counts) = (Rng::with_seed(27), [0, 0]);
    for _ in 0..120 {
        let mut some = |choices: &[&str], most: usize, form: fn(&str) -> String| -> String {
            (0..random.usize(..=most)).map(|_| form(choices[random.usize(..choices.len())])).collect()
        };
        let alone = |paint: &str| format!("q {paint} Q ");
        let (under, state, over) =
            (some(&PAINT, 2, alone), some(&STATES, 2, |own| format!("{own} ")), some(&PAINT, 1, alone));
        let content = format!("{under}q {state}{FIGURE}Q {over}");

        // Only the corner of the page with the figure is drawn.
        let [with, without] =
            [&content, &content.replace(FIGURE, "")].map(|own| render(file(own), 3.0, [58, 90, 40, 14]));
        let change = with.iter().zip(without.iter()).map(|(one, other)| one.abs_diff(*other)).max().unwrap();
        // Between these, people would differ too.
        if (12..30).contains(&change) {
            continue;
        }
        let is_seen = change >= 30;
        assert_eq!(text(&content), if is_seen { "Bill\n\n120.00" } else { "Bill" }, "{content}");
        counts[usize::from(is_seen)] += 1;
    }
    assert!(counts.iter().all(|&count| count > 30), "{counts:?}");
}

#[test]
fn what_is_printed_over_a_hidden_figure_stands_alone() {
    let new = FIGURE.replace("120", "196");
    for hidden in [
        format!("q 0 0 9 9 re W n {FIGURE}Q "),
        format!("{FIGURE}q 1 g 50 690 90 25 re f Q "),
        format!("{FIGURE}q 1 g {FIGURE}Q "),
        format!("q {}Q ", FIGURE.replace("10 Tf", "0.5 Tf")),
    ] {
        assert_eq!(text(&format!("{hidden}{new}")), "Bill\n\n196.00", "{hidden}");
    }
}

#[test]
fn a_word_that_a_cell_cuts_is_read_whole_and_the_words_beyond_it_are_not() {
    let line = "BT /F 10 Tf 60 700 Td (Due 1,250.00 or 990.00) Tj ET";
    assert_eq!(text(&format!("55 695 45 20 re W n {line}")), "Bill\n\nDue 1,250.00");
}

#[test]
fn text_that_paint_is_clipped_to_is_seen() {
    let stencil = FIGURE.replace("Tf", "Tf 7 Tr");
    assert_eq!(text(&format!("q {stencil}/Night sh Q")), "Bill\n\n120.00");
    assert_eq!(text(&format!("q {stencil}Q")), "Bill");
}
