//! Unicode classes, cut back to the characters that a given Go knows: Unicode 12 in Go 1.15, and 15 from Go 1.21.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::Fault;
use crate::Go;

const CATEGORIES: &str =
    "C Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs";

/// Go takes only these exact spellings, where Rust would also take `greek` or `Grek`.
const SCRIPTS: &str = "\
    Adlam Ahom Anatolian_Hieroglyphs Arabic Armenian Avestan Balinese Bamum Bassa_Vah Batak Bengali Bhaiksuki \
    Bopomofo Brahmi Braille Buginese Buhid Canadian_Aboriginal Carian Caucasian_Albanian Chakma Cham Cherokee \
    Chorasmian Common Coptic Cuneiform Cypriot Cypro_Minoan Cyrillic Deseret Devanagari Dives_Akuru Dogra Duployan \
    Egyptian_Hieroglyphs Elbasan Elymaic Ethiopic Garay Georgian Glagolitic Gothic Grantha Greek Gujarati \
    Gunjala_Gondi Gurmukhi Gurung_Khema Han Hangul Hanifi_Rohingya Hanunoo Hatran Hebrew Hiragana Imperial_Aramaic \
    Inherited Inscriptional_Pahlavi Inscriptional_Parthian Javanese Kaithi Kannada Katakana Kawi Kayah_Li \
    Kharoshthi Khitan_Small_Script Khmer Khojki Khudawadi Kirat_Rai Lao Latin Lepcha Limbu Linear_A Linear_B Lisu \
    Lycian Lydian Mahajani Makasar Malayalam Mandaic Manichaean Marchen Masaram_Gondi Medefaidrin Meetei_Mayek \
    Mende_Kikakui Meroitic_Cursive Meroitic_Hieroglyphs Miao Modi Mongolian Mro Multani Myanmar Nabataean \
    Nag_Mundari Nandinagari New_Tai_Lue Newa Nko Nushu Nyiakeng_Puachue_Hmong Ogham Ol_Chiki Ol_Onal Old_Hungarian \
    Old_Italic Old_North_Arabian Old_Permic Old_Persian Old_Sogdian Old_South_Arabian Old_Turkic Old_Uyghur Oriya \
    Osage Osmanya Pahawh_Hmong Palmyrene Pau_Cin_Hau Phags_Pa Phoenician Psalter_Pahlavi Rejang Runic Samaritan \
    Saurashtra Sharada Shavian Siddham SignWriting Sinhala Sogdian Sora_Sompeng Soyombo Sundanese Sunuwar \
    Syloti_Nagri Syriac Tagalog Tagbanwa Tai_Le Tai_Tham Tai_Viet Takri Tamil Tangsa Tangut Telugu Thaana Thai \
    Tibetan Tifinagh Tirhuta Todhri Toto Tulu_Tigalari Ugaritic Vai Vithkuqi Wancho Warang_Citi Yezidi Yi \
    Zanabazar_Square";

fn lookup(class: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        // A class of one character, such as `Zl`.
        HirKind::Literal(literal) => {
            Some(ClassUnicode::new(str::from_utf8(&literal.0).ok()?.chars().map(|c| ClassUnicodeRange::new(c, c))))
        }
        _ => None,
    }
}

fn built_in(class: &str) -> ClassUnicode {
    lookup(class).expect("regex-syntax is built with its Unicode tables")
}

fn assigned(go: Go) -> &'static ClassUnicode {
    static V12: LazyLock<ClassUnicode> = LazyLock::new(|| built_in(r"[\p{Age=12.0}--\p{Cn}]"));
    static V15: LazyLock<ClassUnicode> = LazyLock::new(|| built_in(r"[\p{Age=15.0}--\p{Cn}]"));
    match go {
        Go::V1_15 => &V12,
        Go::Current => &V15,
    }
}

/// The class that `\p{name}` stands for.
pub(super) fn named(name: &str, go: Go) -> Result<ClassUnicode, Fault> {
    let among = |names: &str| names.split(' ').any(|known| known == name);
    let property = match name {
        "Any" => return Ok(built_in("(?s).")),
        "Cs" => return Ok(ClassUnicode::empty()),
        _ if among(CATEGORIES) => Some("gc"),
        _ if among(SCRIPTS) => Some("sc"),
        _ if go == Go::Current && lookup(&format!(r"\p{{{name}}}")).is_some() => {
            return Err(Fault::Unsupported("the meaning of this class name changed in Go 1.25; use one such as `Lu`"));
        }
        _ => None,
    };
    let mut class = property.map_or_else(ClassUnicode::empty, |key| built_in(&format!(r"\p{{{key}={name}}}")));
    class.intersect(assigned(go));
    if class.ranges().is_empty() { Err(Fault::Invalid("unknown Unicode class")) } else { Ok(class) }
}

/// Adds the other cases of each character.
pub(super) fn fold(class: &mut ClassUnicode, go: Go) {
    if class.is_ascii() {
        return class.case_fold_simple();
    }
    let mut folded = class.clone();
    folded.intersect(assigned(go));
    folded.case_fold_simple();
    folded.intersect(assigned(go));
    class.union(&folded);
}

pub(crate) fn is_letter_or_number(c: char) -> bool {
    static CLASS: LazyLock<ClassUnicode> = LazyLock::new(|| built_in(r"[[\pL\pN]&&\p{Age=15.0}]"));
    let ranges = CLASS.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
}
