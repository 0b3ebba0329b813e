//! The names of months and eras in other languages, from the locale data of the GNU C library.

use std::sync::LazyLock;

use pure_rust_locales as locales;
use rustc_hash::FxHashMap;

/// Each locale's months in full, as they stand alone if that differs, and short.
macro_rules! month_names {
    ($($locale:ident)*) => {
        [$([Some(locales::$locale::LC_TIME::MON), locales::$locale::LC_TIME::ALT_MON, Some(locales::$locale::LC_TIME::ABMON)]),*]
    };
}

/// The month that a word in lower case names, unless languages differ on that, as they do on `listopad`.
pub(super) fn month_named(word: &str) -> Option<u32> {
    static MONTHS: LazyLock<FxHashMap<String, Option<u32>>> = LazyLock::new(|| {
        let lists = month_names!(
            it_IT pt_PT pt_BR ca_ES ro_RO da_DK nb_NO sv_SE fi_FI is_IS et_EE lv_LV lt_LT pl_PL cs_CZ sk_SK sl_SI hu_HU
            tr_TR el_GR bg_BG ru_RU uk_UA sr_RS id_ID ms_MY he_IL ar_EG ar_SA ar_LB hi_IN
        );
        let mut months = FxHashMap::default();
        for (name, month) in lists.into_iter().flatten().flatten().flat_map(|list| list.iter().zip(1..)) {
            // Catalan has `de gener` and `d’abril`.
            let name = name.trim_end_matches(['.', ' ']).rsplit([' ', '’']).next().unwrap_or_default().to_lowercase();
            // Finnish dates put the month in the partitive.
            let partitive = name.ends_with("kuu").then(|| format!("{name}ta"));
            for name in partitive.into_iter().chain([name]).filter(|name| name.chars().count() > 2) {
                months
                    .entry(name)
                    .and_modify(|known: &mut Option<u32>| *known = known.filter(|&own| own == month))
                    .or_insert(Some(month));
            }
        }
        months
    });
    // Hebrew joins its `in` to the month.
    *MONTHS.get(word).or_else(|| MONTHS.get(word.strip_prefix('ב')?))?
}

/// If `before` ends in the name of a Japanese or Taiwanese era: the name's length, and the year before the era's first.
pub(super) fn era_ending(before: &str) -> Option<(usize, u32)> {
    static ERAS: LazyLock<Vec<(&str, u32)>> = LazyLock::new(|| {
        let eras = [locales::ja_JP::LC_TIME::ERA, locales::zh_TW::LC_TIME::ERA].into_iter().flatten().flatten();
        // An entry reads `+:2:2020/01/01:+*:令和:…`: the era's year 2 began in 2020.
        let parse = |era: &&'static str| {
            let ["+", year, start, _, name, ..] = era.split(':').collect::<Vec<_>>()[..] else { return None };
            let start: u32 = start.split('/').next()?.parse().ok().filter(|&start| start > 1800)?;
            Some((name, start - year.parse::<u32>().ok()?))
        };
        eras.filter_map(parse).collect()
    });
    // Forms write 令和 and 平成 as their initials.
    let initial = [("R", "令和"), ("H", "平成")].into_iter().find(|(initial, _)| {
        before.strip_suffix(initial).is_some_and(|rest| {
            !rest.ends_with(|c: char| c.is_ascii_alphanumeric())
                && (*initial == "R" || !rest.chars().rev().take(20).all(|c| c.is_ascii()))
        })
    });
    let name = before.trim_end_matches([' ', '\u{3000}']);
    ERAS.iter().find_map(|&(era, offset)| match initial {
        Some((initial, full)) => (full == era).then_some((initial.len(), offset)),
        None => Some((before.len() - name.strip_suffix(era)?.len(), offset)),
    })
}
