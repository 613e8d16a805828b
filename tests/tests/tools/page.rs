//! The HTML report in a real browser.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::browser::Browser;

const LOCK_OUT: &str = include_str!("../lock-out.yaml");
const ROTATION: &str = "about: A new key signs.\nsteps:\n  - rotate_key: {}\n  - expect_keys: { active: K2 }\n";

/// The lowest contrast of any text against what lies behind it, as WCAG reckons it.
const LOWEST_CONTRAST: &str = r"(() => {
    const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    const behind = element => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour == 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : colour;
    };
    const ratios = [...document.querySelectorAll('body *')].filter(element => element.textContent)
        .map(element => light(getComputedStyle(element).color) / light(behind(element)));
    return Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)));
})()";

/// Plays these files, of which one fails, and opens their report.
fn report(chromium: &Path, files: &[(String, String)]) -> (TempDir, Browser) {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_understudy-under-test"));
    command.args(["run", "--runtime", "process", "--seed", "7", "--html", "report.html"]);
    let output = command.args(files.iter().map(|(name, _)| name)).current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let browser = Browser::open(chromium, &folder.path().join("report.html"));
    (folder, browser)
}

fn look_in_both_schemes(browser: &mut Browser, name: &str, height: u32) {
    let backgrounds = ["dark", "light"].map(|scheme| {
        for width in [400, 1000] {
            browser.emulate(scheme, width, height);
            assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), width, "it scrolls sideways");
        }
        let contrast = browser.evaluate(LOWEST_CONTRAST).as_f64().unwrap();
        assert!(contrast >= 4.5, "some text has a contrast of {contrast} in {scheme}");
        browser.screenshot(&format!("{name}-{scheme}"));
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
}

pub fn a_failure_is_readable_in_light_and_dark(chromium: &Path) {
    let (_folder, mut browser) = report(chromium, &[("lock-out.yaml".to_owned(), LOCK_OUT.to_owned())]);
    look_in_both_schemes(&mut browser, "report", 900);
    let shown = browser.evaluate("document.body.innerText");
    assert!(shown.as_str().unwrap().contains("K4 signed the JWT, but Consul has cached only K1, K2, K3"), "{shown}");

    (0..2).for_each(|_| browser.press_tab());
    browser.press_enter();
    assert_eq!(browser.evaluate("document.querySelector(':target b').innerText"), "Step 6 failed");
    browser.screenshot("report-failed-step");
    browser.assert_self_contained();
}

pub fn a_hundred_scenarios_open_by_keyboard(chromium: &Path) {
    let mut files: Vec<_> = (1..100).map(|it| (format!("rotation-{it:02}.yaml"), ROTATION.to_owned())).collect();
    files.push(("unsafe.yaml".to_owned(), LOCK_OUT.replace("invoices", "'<script>'")));
    let (_folder, mut browser) = report(chromium, &files);
    look_in_both_schemes(&mut browser, "report-of-100", 1400);
    assert_eq!(browser.evaluate("document.querySelectorAll('nav a').length"), 100);
    assert_eq!(
        browser.evaluate("[document.scripts.length, document.body.innerText.includes('<script>/api')] + ''"),
        "0,true"
    );

    let open = "[...document.querySelectorAll('.scenario[open] h2')].map(name => name.innerText).join(' ')";
    assert_eq!(browser.evaluate(open), "unsafe");
    (0..3).for_each(|_| browser.press_tab());
    browser.press_enter();
    assert_eq!(browser.evaluate(open), "unsafe rotation-02");
    browser.press_tab();
    browser.press_enter();
    assert_eq!(browser.evaluate(open), "unsafe rotation-02 rotation-03");
    browser.assert_self_contained();
}
