//! The live view. The agent thinks on another thread, so keys answer at once however slow it is.

use std::{
    io,
    mem::ManuallyDrop,
    ops::RangeInclusive,
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    time::{Duration, Instant},
};

use ratatui::{
    DefaultTerminal,
    crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers},
};

use super::{Session, session::Scene, view::View};
use crate::{Call, Error, Result, error::failure, store::cancel, text::figure};

/// The time between pictures, at the fastest.
const FRAME: Duration = Duration::from_millis(33);
/// Moves a second. At the top, the agent plays as fast as it can.
pub(crate) const PACES: RangeInclusive<f64> = 0.25..=1e7;

/// Puts the terminal back on every way out. ratatui's own hook does so before a panic is printed.
/// Its terminal is never dropped, since that would panic if the window has been closed.
struct Screen(ManuallyDrop<DefaultTerminal>);

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = (self.0.show_cursor(), ratatui::try_restore());
    }
}

/// Shows `session` at `pace` moves a second until the user quits.
pub(crate) fn watch(session: &mut Session, pace: f64) -> Result<()> {
    let (orders, inbox) = mpsc::channel();
    let (outbox, scenes) = mpsc::channel();
    let call = Call::new();
    let player_call = call.clone();
    std::thread::scope(|scope| {
        let playing = scope.spawn(move || player_call.enter(|| play(session, &inbox, &outbox)));
        let shown = ratatui::try_init().and_then(|terminal| {
            show(&mut Screen(ManuallyDrop::new(terminal)), pace, orders, &scenes)
        });
        // A search in progress stops when it sees this.
        call.cancel();
        playing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        match shown {
            _ if cancel::requested() => Err(Error::Interrupted),
            Ok(outcome) => outcome,
            Err(cause) => Err(failure!("cannot use the terminal: {cause}")),
        }
    })
}

/// For each order, plays that many moves or one frame's worth. It answers with the next scene and
/// the moves played.
fn play(
    session: &mut Session,
    orders: &Receiver<u64>,
    scenes: &Sender<(Scene, u64)>,
) -> Result<()> {
    let mut played = 0;
    loop {
        let scene = session.scene()?;
        let choice = scene.choice();
        let Some(count) = scenes.send((scene, played)).ok().and_then(|()| orders.recv().ok())
        else {
            return Ok(());
        };
        let start = Instant::now();
        session.play(choice)?;
        played = 1;
        while played < count && start.elapsed() < FRAME {
            let choice = session.decide()?;
            // An agent that is stopped gives no move, which is not a lost game.
            if cancel::requested() {
                return Ok(());
            }
            session.play(choice)?;
            played += 1;
        }
    }
}

struct Controls {
    pace: f64,
    paused: bool,
    /// Moves that are due.
    owed: f64,
}

impl Controls {
    /// Acts on `key`. Returns the outcome if it ends the view.
    fn press(&mut self, key: KeyEvent) -> Option<Result<()>> {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Err(Error::Interrupted));
            }
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return Some(Ok(())),
            KeyCode::Char(' ' | 'p') => (self.paused, self.owed) = (!self.paused, 0.0),
            KeyCode::Char('s' | 'n' | '.') | KeyCode::Right => {
                (self.paused, self.owed) = (true, if self.paused { self.owed + 1.0 } else { 1.0 });
            }
            KeyCode::Char('+' | '=' | 'f') | KeyCode::Up => {
                self.pace = (self.pace * 2.0).min(*PACES.end())
            }
            KeyCode::Char('-' | '_') | KeyCode::Down => {
                self.pace = (self.pace / 2.0).max(*PACES.start())
            }
            _ => {}
        }
        None
    }

    fn footer(&self, measured: f64) -> Vec<String> {
        let speed = match self.paused {
            true => "Paused".into(),
            // Below this, whole moves in a second would say less than the pace does.
            false if measured > 0.5 * self.pace - 1.0 && self.pace < 30.0 => {
                format!("{} moves a second", figure(self.pace))
            }
            false => format!("{} moves a second", figure(measured)),
        };
        vec![speed, "q quit, space pause, s step, + faster, - slower".into()]
    }
}

fn show(
    screen: &mut Screen,
    pace: f64,
    orders: Sender<u64>,
    scenes: &Receiver<(Scene, u64)>,
) -> io::Result<Result<()>> {
    // Reading never returns once the window has been closed, so it has a thread that nobody waits for.
    let (sender, events) = mpsc::sync_channel(0);
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut controls = Controls { pace, paused: false, owed: 0.0 };
    let (mut scene, mut thinking, mut tick) = (None, true, Instant::now());
    let (mut counted, mut since, mut measured) = (0, Instant::now(), pace);
    while !cancel::requested() {
        match scenes.try_recv() {
            Ok((next, played)) => {
                (scene, thinking, counted) = (Some(next), false, counted + played)
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return Ok(Err(failure!("the agent stopped"))),
        }
        let passed = std::mem::replace(&mut tick, Instant::now()).elapsed().as_secs_f64();
        if controls.paused {
            (counted, since) = (0, tick);
        } else {
            controls.owed = (controls.owed + passed * controls.pace).min(1.0 + 0.1 * controls.pace);
        }
        if !thinking && controls.owed >= 1.0 {
            thinking = orders.send(controls.owed as u64).is_ok();
            controls.owed = controls.owed.fract();
        }
        if since.elapsed() > Duration::from_secs(1) {
            (measured, counted, since) = (counted as f64 / since.elapsed().as_secs_f64(), 0, tick);
        }
        screen.0.draw(|frame| match &scene {
            Some(scene) => frame.render_widget(
                View { scene, footer: controls.footer(measured), colour },
                frame.area(),
            ),
            None => frame.render_widget("Thinking; q quits", frame.area()),
        })?;
        if let Ok(event) = events.recv_timeout(FRAME)
            && let Event::Key(key) = event?
            && key.kind != KeyEventKind::Release
            && let Some(outcome) = controls.press(key)
        {
            return Ok(outcome);
        }
    }
    Ok(Err(Error::Interrupted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(keys: &str) -> (f64, bool, f64) {
        let mut controls = Controls { pace: 4.0, paused: false, owed: 0.5 };
        for key in keys.chars() {
            assert!(controls.press(KeyCode::Char(key).into()).is_none(), "{key} ended the view");
        }
        (controls.pace, controls.paused, controls.owed)
    }

    #[test]
    fn keys_pause_step_and_change_the_pace_within_its_limits() {
        assert_eq!(after("c"), (4.0, false, 0.5));
        assert_eq!(after(" "), (4.0, true, 0.0));
        assert_eq!(after("sss"), (4.0, true, 3.0));
        assert_eq!(after("ss "), (4.0, false, 0.0));
        assert_eq!(after("++-").0, 8.0);
        assert_eq!(after(&"-".repeat(40)).0, *PACES.start());
        assert_eq!(after(&"+".repeat(40)).0, *PACES.end());
    }

    #[test]
    fn quitting_succeeds_and_control_c_interrupts() {
        let press = |key| Controls { pace: 4.0, paused: false, owed: 0.0 }.press(key);
        assert!(matches!(press(KeyCode::Char('q').into()), Some(Ok(()))));
        let interrupt = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
        assert!(matches!(press(interrupt), Some(Err(Error::Interrupted))));
    }
}
