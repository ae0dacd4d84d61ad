//! A machine that runs the server of Windows Agent Arena.

mod change;
mod evaluator;
mod frame;
mod grade;
mod judge;
mod python;
mod server;
mod steps;

use std::time::Duration;

use roundpen_sdk::{Context, Fault, Result, http};

use crate::action::Action;
use crate::desktop::{Desktop, Milestone, Score};
use crate::settings::Settings;
use crate::task::LiveTask;
use change::Changes;
use frame::Frame;
pub use server::Server;
use steps::Stage;

pub struct Live {
    server: Server,
    plan: LiveTask,
    frame: Frame,
    /// `None` if stuck detection is off.
    changes: Option<Changes>,
    action_delay: Duration,
    passed: Vec<bool>,
    /// The score before any action. Only progress beyond it is rewarded.
    initial_score: f64,
}

impl Live {
    pub fn start<T>(settings: &Settings, context: &Context<T>, plan: LiveTask) -> Result<Self> {
        let server = Server::granted(settings, context)?;
        if plan.needs_judge() && !context.models.iter().any(|name| name == judge::MODEL) {
            return Err(Fault::Task(
                "its screenshot checks need a vision model; describe one in [llm.judge], and add \
                 \"judge\" to `grants.models`"
                    .into(),
            ));
        }
        server.probe()?;
        server.clean_up(plan.native.is_some())?;
        server.run_steps(Stage::SetUp, &plan.setup)?;
        http::pause(settings.setup_delay.get());
        let mut live = Self {
            frame: server.screenshot(None)?,
            server,
            passed: vec![false; plan.milestones.len()],
            plan,
            changes: (settings.stuck_threshold > 0).then(Changes::default),
            action_delay: settings.action_delay.get(),
            initial_score: 0.0,
        };
        live.discount_initial_state()?;
        Ok(live)
    }

    fn discount_initial_state(&mut self) -> Result<()> {
        let had_milestones = !self.passed.is_empty();
        self.check_milestones()?;
        let mut is_given = std::mem::take(&mut self.passed).into_iter();
        self.plan.milestones.retain(|_| is_given.next() == Some(false));
        self.passed = vec![false; self.plan.milestones.len()];
        self.initial_score = grade::initial_score(&self.server, &self.frame, &self.plan)?;
        let has_end = self.plan.native.is_some() || !self.plan.checks.is_empty();
        if self.initial_score >= 1.0 || (had_milestones && self.passed.is_empty() && !has_end) {
            return Err(Fault::Task(
                "it is met before any action; make its set-up undo the goal, or its checks stricter".into(),
            ));
        }
        Ok(())
    }

    /// Returns the frame that it replaces.
    fn capture(&mut self) -> Result<Frame> {
        let frame = self.server.screenshot(Some(&self.frame))?;
        Ok(std::mem::replace(&mut self.frame, frame))
    }

    fn check_milestones(&mut self) -> Result<()> {
        let open = self.plan.milestones.iter().zip(&mut self.passed).filter(|(_, it)| !**it);
        let (checks, marks): (Vec<_>, Vec<_>) =
            open.map(|((_, check), mark)| (check, mark)).unzip();
        let verdicts = grade::run(&self.server, &self.frame, &checks)?;
        marks.into_iter().zip(verdicts).for_each(|(mark, passed)| *mark = passed);
        Ok(())
    }
}

impl Desktop for Live {
    fn screenshot(&self) -> Vec<u8> {
        self.frame.png.to_vec()
    }

    fn act(&mut self, action: &Action) -> Result<bool> {
        let size = self.frame.size;
        let seen = self.changes.is_some().then(|| self.capture()).transpose()?;
        if let Some(source) = python::act(action, size) {
            self.server.act(&source)?;
        } else if *action == Action::Wait {
            http::pause(Duration::from_secs(1));
        }
        http::pause(self.action_delay);
        let before = self.capture()?;
        self.check_milestones()?;
        let compared = self.changes.as_mut().zip(seen);
        Ok(compared.is_none_or(|(changes, seen)| changes.has_effect(&seen, &before, &self.frame)))
    }

    fn score(&mut self, said_done: bool) -> Result<Score> {
        self.capture()?;
        self.check_milestones()?;
        let value = grade::final_score(&self.server, &self.frame, &self.plan, said_done)?;
        let value = (value - self.initial_score).max(0.0) / (1.0 - self.initial_score);
        let marks = self.plan.milestones.iter().zip(&self.passed);
        let reached = marks.map(|((name, _), &passed)| Milestone { name: name.clone(), passed });
        Ok(Score { value, milestones: reached.collect() })
    }
}
