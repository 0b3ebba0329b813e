//! Generated scans and phone photos, whose text is known.

use std::io::Cursor;

use fastrand::Rng;
use hayro::hayro_interpret::{InterpreterSettings, TransformExt};
use hayro::hayro_syntax::Pdf;
use hayro::kurbo::{Affine, Point};
use hayro::vello_cpu::{Pixmap, RenderContext, Resources};
use hayro::{RenderCache, RenderSettings};
use image::{GrayImage, ImageFormat, Luma, RgbImage, imageops};
use rightshape::model::NoModel;
use rightshape::{Cascade, Task};
use rightshape_ocr::{Ocr, Picture};

use super::ocr::{engines, in_process, models};
use super::pdf::{draw, pdf, stream, with_objects};

/// The part of the first page at this left, top, width and height, in points.
pub fn render(file: Vec<u8>, scale: f64, area: [u32; 4]) -> RgbImage {
    let (pdf, [left, top, width, height]) = (Pdf::new(file).unwrap(), area.map(f64::from));
    let page = &pdf.pages()[0];
    let mut context = RenderContext::new((width * scale) as u16, (height * scale) as u16);
    context.set_paint(hayro::vello_cpu::color::palette::css::WHITE);
    context.fill_rect(&hayro::kurbo::Rect::new(0.0, 0.0, width * scale, height * scale));
    let transform = Affine::scale(scale) * Affine::translate((-left, -top)) * page.initial_transform(true).to_kurbo();
    let settings = (InterpreterSettings::default(), RenderSettings::default());
    hayro::render_into(page, &RenderCache::new(), &settings.0, &settings.1, &mut context, transform);
    context.flush();
    let mut pixmap = Pixmap::new(context.width(), context.height());
    context.render(&mut pixmap, &mut Resources::default());
    let bytes = pixmap.data().iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect();
    RgbImage::from_raw(pixmap.width().into(), pixmap.height().into(), bytes).unwrap()
}

pub fn png(picture: &RgbImage) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image::DynamicImage::from(picture.clone()).write_to(&mut file, ImageFormat::Png).unwrap();
    file.into_inner()
}

fn grey(picture: RgbImage) -> GrayImage {
    image::DynamicImage::from(picture).into_luma8()
}

fn file_of(picture: GrayImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image::DynamicImage::from(picture).write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// Its content on a page, and its rows.
fn receipt(random: &mut Rng) -> (String, Vec<String>) {
    let (mut content, mut rows, mut total) = (draw(&[(20, 25, "Pell Dairy and Farm Shop")]), Vec::new(), 0);
    for (item, index) in ["Whole milk", "Butter", "Goat cheese", "Brown eggs", "Honey", "Total"].into_iter().zip(0..) {
        let cents = if item == "Total" { total } else { random.u32(1000..9999) };
        let (count, amount) = (random.u8(1..10).to_string(), format!("{}.{:02}", cents / 100, cents % 100));
        let cells = [(20, item), (120, count.as_str()), (170, amount.as_str())];
        let cells: Vec<_> = cells.into_iter().filter(|(x, _)| item != "Total" || *x != 120).collect();
        content += &draw(&cells.iter().map(|&(x, text)| (x, 50 + 14 * index, text)).collect::<Vec<_>>());
        rows.push(cells.iter().map(|(_, text)| *text).collect::<Vec<_>>().join("\t"));
        total += cents;
    }
    (content, rows)
}

/// `paper` on a table, turned by `degrees`, tilted away from the camera, and partly in shadow.
fn photo(paper: &GrayImage, side: u32, degrees: f64, random: &mut Rng) -> GrayImage {
    let (tilt_x, tilt_y) = ((random.f64() - 0.5) * 7e-4, (random.f64() - 0.5) * 7e-4);
    let slack = f64::from(side).max(750.0) - 750.0;
    let middle = Point::new(375.0 + random.f64() * slack, 375.0 + random.f64() * slack);
    let (back, shadow) =
        (Affine::rotate(-degrees.to_radians()) * Affine::translate(-middle.to_vec2()), random.f64() - 0.5);
    GrayImage::from_fn(side, side, |x, y| {
        let at = back * Point::new(x.into(), y.into());
        if at.x.abs().max(at.y.abs()) > 450.0 {
            return Luma([90]);
        }
        let depth = 1.0 + tilt_x * at.x + tilt_y * at.y;
        let (u, v) = (at.x / depth + f64::from(paper.width()) / 2.0, at.y / depth + f64::from(paper.height()) / 2.0);
        let shade = imageops::interpolate_bilinear(paper, u as f32, v as f32).map_or(90.0, |own| f64::from(own.0[0]));
        let light = 0.7 + 0.25 * ((at.x + 2.0 * shadow * at.y) / 25.0).tanh();
        Luma([(shade * light + 12.0 * random.f64()) as u8])
    })
}

#[test]
fn a_photo_keeps_its_rows_at_any_angle_in_perspective_and_in_shadow() {
    let Some(reader) = in_process() else { return };
    let mut random = Rng::with_seed(27);
    // The last is a small receipt on a large page.
    for (degrees, side) in [(0.0, 750), (7.0, 750), (-33.0, 750), (95.0, 750), (184.0, 750), (-80.0, 750), (3.0, 2400)]
    {
        let (content, rows) = receipt(&mut random);
        let paper = grey(render(pdf(&[&content]), 2.4, [0, 0, 220, 140]));
        let file = file_of(photo(&paper, side, degrees, &mut random), ImageFormat::Jpeg);
        let document = reader.read_bytes("photo.jpg", &file).unwrap();
        assert!(document.text.ends_with(&rows.join("\n")), "{degrees} degrees: {rows:?}\n{}", document.text);
        assert_eq!(document.ocr(), Some("pp-ocrv6-small"));
    }
}

#[test]
fn a_minus_that_stands_apart_is_kept() {
    let Some(reader) = in_process() else { return };
    let content =
        draw(&[(20, 25, "Pell Dairy and Farm Shop"), (20, 50, "Refund"), (155, 50, "-"), (170, 50, "120.00")]);
    let text = reader.read_bytes("a.png", &png(&render(pdf(&[&content]), 3.0, [0, 0, 220, 70]))).unwrap().text;
    assert!(text.replace([' ', '\t'], "").ends_with("Refund-120.00"), "{text}");
}

/// A PDF whose page is a picture of `printed`, with `before` and `after` drawn around that.
fn scanned(printed: &str, before: &str, after: &str) -> Vec<u8> {
    let picture = grey(render(pdf(&[printed]), 2.5, [0, 0, 220, 140]));
    let head = format!(
        "/Subtype/Image/Width {}/Height {}/ColorSpace/DeviceGray/BitsPerComponent 8",
        picture.width(),
        picture.height()
    );
    let content = format!("{before} q 220 0 0 140 0 660 cm /Scan Do Q {after}");
    with_objects(&content, "", "/XObject<</Scan 6 0 R>>", &[stream(&head, &picture)])
}

#[test]
fn a_scanners_text_counts_only_where_the_picture_shows_the_same() {
    let mut random = Rng::with_seed(27);
    for reader in engines() {
        let (printed, rows) = receipt(&mut random);
        let total = rows[5].strip_prefix("Total\t").unwrap();
        let unseen = |content: &str| format!("q 3 Tr {content} Q");
        let metadata = draw(&[(20, 400, "Scanned by the mail room, batch 4471, tray 2"), (20, 414, "Total 1.00")]);
        // The name is spelled otherwise in the layer, so that it shows whose text was taken.
        let layer = printed.replace("Dairy", "Dalry");
        for (before, after, is_taken) in [
            (String::new(), unseen(&layer), true),
            (layer.clone(), String::new(), true),
            (String::new(), unseen(&(layer.clone() + &metadata)), true),
            (String::new(), unseen(&layer.replace(total, "999.99")), false),
            (String::new(), unseen(&metadata), false),
            (String::new(), unseen(&draw(&[(20, 50, "Whole milk")])), false),
        ] {
            let document = reader.read_bytes("a.pdf", &scanned(&printed, &before, &after)).unwrap();
            assert!(document.text.ends_with(&rows[5]), "{before}{after}\n{}", document.text);
            assert_eq!(document.text.contains("Dalry"), is_taken, "{before}{after}\n{}", document.text);
            assert!(document.ocr().is_some());
        }
    }
}

fn engine() -> Option<Ocr> {
    let folder = models()?;
    let file = |part: &str| folder.join(format!("PP-OCRv6_small_{part}_onnx/inference.onnx"));
    Some(Ocr::load(&file("det"), &file("rec")).unwrap())
}

/// A scan whose total has a digit between a 3 and an 8, blended so that OCR cannot tell which.
pub fn smudged(more: &[(u32, u32, &str)]) -> Option<Vec<u8>> {
    let [three, eight] = ["123.00", "128.00"].map(|total| {
        let content = draw(&[(20, 25, "Pell Dairy"), (20, 90, "Total"), (170, 90, total)]) + &draw(more);
        grey(render(pdf(&[&content]), 2.0, [0, 0, 220, 110]))
    });
    let (ocr, mut range) = (engine()?, 0.0..1.0_f32);
    for _ in 0..10 {
        let share = range.start.midpoint(range.end);
        let blend = |(one, other): (&u8, &u8)| (f32::from(*one) + share * (f32::from(*other) - f32::from(*one))) as u8;
        let pixels: Vec<u8> = three.iter().zip(eight.iter()).map(blend).collect();
        let total = ocr.read(&Picture::new(440, 220, pixels.clone()).unwrap()).unwrap().pop().unwrap();
        if total.confidence < 0.85 {
            return Some(file_of(GrayImage::from_raw(440, 220, pixels).unwrap(), ImageFormat::Png));
        }
        range = if total.text == "123.00" { share..range.end } else { range.start..share };
    }
    panic!("OCR is sure of every blend");
}

#[test]
fn a_figure_that_ocr_is_unsure_of_is_in_doubt_unless_a_sum_bears_it_out() {
    let Some(reader) = in_process() else { return };
    let task = Task::from_schema("sum", serde_json::json!({"properties": {"total": {"type": "number"}}})).unwrap();
    let extract = |more: &[(u32, u32, &str)]| {
        let document = reader.read_bytes("a.png", &smudged(more).unwrap()).unwrap();
        Cascade::new(std::sync::Arc::new(NoModel)).extract(&task, &document)
    };
    let record = extract(&[]);
    assert!(!record.is_accepted() && record.violations[0].message.contains("OCR is unsure"), "{record:?}");
    assert_eq!(record.ocr.as_deref(), Some("pp-ocrv6-small"));

    // Whichever digit is read, two of the figures add up to the total.
    let record =
        extract(&[(20, 45, "Cheese"), (170, 45, "100.00"), (20, 60, "Honey"), (175, 60, "23.00"), (175, 75, "28.00")]);
    assert!(record.answer().is_some_and(|answer| answer["total"].as_f64() > Some(120.0)), "{record:?}");
    assert!(record.violations.iter().all(|own| !own.message.contains("OCR")), "{record:?}");
}

/// The figures in docs/scans.md come from here, with `--nocapture`.
#[test]
fn a_wrong_figure_is_seldom_read_surely() {
    let Some(ocr) = engine() else { return };
    let mut random = Rng::with_seed(27);
    let mut read = Vec::new();
    // From a clean scan down to print that is five pixels high.
    for (scale, noise) in [(2.0, 0), (1.0, 60), (0.8, 60), (0.7, 90), (0.65, 60)] {
        let figures: Vec<_> = (0..48).map(|_| format!("{}.{:02}", random.u32(100..12_000), random.u8(..100))).collect();
        let place = |index: u32| (20 + 70 * (index % 4), 25 + 18 * (index / 4));
        let cells: Vec<_> =
            figures.iter().zip(0..).map(|(text, index)| (place(index).0, place(index).1, text.as_str())).collect();
        let mut page = grey(render(pdf(&[&draw(&cells)]), scale, [0, 0, 300, 240]));
        page.iter_mut().for_each(|shade| *shade = shade.saturating_sub(random.u8(..=noise)));
        let picture = Picture::new(page.width() as usize, page.height() as usize, page.into_raw()).unwrap();
        read.extend(
            ocr.read(&picture).unwrap().into_iter().map(|word| (word.confidence, figures.contains(&word.text))),
        );
    }
    let count = |range: std::ops::Range<f32>| {
        let within = || read.iter().filter(|(confidence, _)| range.contains(confidence));
        (within().filter(|(_, is_right)| !is_right).count(), within().count())
    };
    for range in [0.0..0.5, 0.5..0.8, 0.8..0.9, 0.9..0.97, 0.97..2.0] {
        println!("confidence {range:?}: {:?} wrong, of all", count(range.clone()));
    }
    let ((sure_wrong, sure), (unsure_wrong, _)) = (count(0.9..2.0), count(0.0..0.9));
    assert!(sure >= 100 && 20 * sure_wrong <= sure && unsure_wrong > 2 * sure_wrong);
}
