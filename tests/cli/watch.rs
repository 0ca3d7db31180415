//! `watch`, without a terminal.

use crate::support::Lab;

#[test]
fn a_gif_has_a_frame_for_each_move_and_depends_on_the_seed_alone() {
    let lab = Lab::new();
    let record = |flags: &str| {
        assert_eq!(
            lab.json(&format!("watch champion-10 --gif a.gif --moves 12 --speed 5 {flags}"))["moves"],
            12
        );
        lab.read("a.gif")
    };
    let bytes = record("");
    let frames: Vec<_> =
        gif::Decoder::new(&bytes[..]).unwrap().into_iter().map(Result::unwrap).collect();
    assert_eq!(frames.len(), 12);
    assert!(frames.iter().all(
        |frame| frame.delay == 20 && frame.buffer.iter().any(|&pixel| pixel != frame.buffer[0])
    ));
    assert!(record("") == bytes && record("--seed 1") != bytes);
}

#[test]
fn it_needs_a_terminal_or_a_gif_and_spares_other_files() {
    let lab = Lab::new();
    lab.fails("watch bcts", 2, "add --gif FILE");
    lab.write("notes.txt", "mine");
    lab.fails("watch bcts --gif notes.txt", 1, "is not a GIF");
    assert_eq!(lab.text("notes.txt"), "mine");
}
