//! Runs tests in one instance against a candidate in another. Only the host keeps the score, and
//! only the tests' instance can add to it.

use std::sync::Arc;

use roundpen_core::seed;
use serde::Serialize;
use tokio::sync::mpsc;

use super::program::ending;
use super::{CodeLimits, Ending, Runner};
use crate::output::Destination;
use crate::state::{fuel_used, settle};
use crate::{Failure, Fault, Limit};

/// A candidate that dies is started again for the remaining cases, but only so often.
const MAX_STARTS: usize = 4;

/// How a check is run.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub limits: CodeLimits,
    pub seed: u64,
    /// Go on after a case has failed.
    pub each: bool,
    /// Run only so many of the first cases.
    pub public: Option<u32>,
}

/// The score of a check. A case without a verdict has failed.
#[derive(Default, Serialize)]
pub(crate) struct Ledger {
    pub verdicts: Vec<bool>,
    pub failure: Option<FirstFailure>,
    pub missing_modules: Vec<String>,
    #[serde(skip)]
    pub planned: usize,
    #[serde(skip)]
    pub limit: Option<Limit>,
    #[serde(skip)]
    pub fuel: u64,
    /// The label of the case that is running.
    #[serde(skip)]
    open: Option<String>,
    /// The last verdict was that of a case, and not of what comes before or between them.
    #[serde(skip)]
    ended_a_case: bool,
}

#[derive(Serialize)]
pub(crate) struct FirstFailure {
    case: usize,
    test: Option<String>,
    error: String,
}

impl Ledger {
    pub fn plan(&mut self, cases: u32) {
        self.planned = self.planned.max(cases as usize);
    }

    pub fn begin(&mut self, label: String) {
        self.open = Some(label);
    }

    pub fn end(&mut self, error: Option<String>) {
        let test = self.open.take();
        self.ended_a_case = test.is_some();
        self.verdicts.push(error.is_none() && self.ended_a_case);
        if let Some(error) = error {
            self.failure.get_or_insert(FirstFailure { case: self.verdicts.len() - 1, test, error });
        }
    }
}

impl Runner {
    pub(super) async fn prepare(
        self: &Arc<Self>,
        tests: &str,
        terms: &Terms,
    ) -> Result<(), Failure> {
        let mut store = self.store(terms.limits, terms.seed, Destination::Drop, |_| {})?;
        let result = self
            .in_python(&mut store, async |python, store| python.call_prepare(store, tests).await)
            .await;
        match settle(&store, result) {
            Ok(prepared) => Ok(prepared.map_err(Fault::Task)?),
            Err(Failure::Limit(limit)) => Err(Fault::Task(format!(
                "loading the tests meets the limit on {}",
                limit.code_name()
            ))
            .into()),
            Err(Failure::Broke(why)) => {
                Err(Fault::Task(format!("the tests cannot be loaded: {why}")).into())
            }
            Err(ours) => Err(ours),
        }
    }

    pub(super) async fn check(
        self: &Arc<Self>,
        source: &str,
        tests: &str,
        terms: &Terms,
    ) -> Result<Ledger, Failure> {
        let mut ledger = Ledger::default();
        for _ in 0..MAX_STARTS {
            let finished;
            (ledger, finished) = self.face_off(source, tests, terms, ledger).await?;
            if finished
                || !terms.each
                || !ledger.ended_a_case
                || ledger.verdicts.len() >= ledger.planned
            {
                break;
            }
        }
        // The tests' instance died before it had met the candidate.
        if ledger.planned == 0 && terms.public.is_none() {
            self.prepare(tests, terms).await?;
        }
        if ledger.verdicts.len() < ledger.planned && ledger.failure.is_none() {
            ledger.end(Some("the tests did not run to their end".into()));
        }
        ledger.verdicts.resize(ledger.planned.max(ledger.verdicts.len()), false);
        Ok(ledger)
    }

    /// Runs the cases that have no verdict yet, until they are done or either instance dies.
    async fn face_off(
        self: &Arc<Self>,
        source: &str,
        written: &str,
        terms: &Terms,
        ledger: Ledger,
    ) -> Result<(Ledger, bool), Failure> {
        let store = |purpose| {
            self.store(
                terms.limits,
                seed::derive(terms.seed, purpose, &[]),
                Destination::Drop,
                |_| {},
            )
        };
        let (mut tests, mut candidate) = (store("tests")?, store("candidate")?);
        let ((to_candidate, from_tests), (to_tests, from_candidate)) =
            (mpsc::channel(1), mpsc::channel(1));
        let first = ledger.verdicts.len() as u32;
        let (ours, theirs) = (&mut tests.data_mut().own, &mut candidate.data_mut().own);
        (ours.line, ours.ledger) = (Some((to_candidate, from_candidate)), Some(ledger));
        (theirs.line, theirs.stopwatch) = (Some((to_tests, from_tests)), ours.stopwatch.clone());

        let judged = self.in_python(&mut tests, async |python, store| {
            python.call_judge(store, written, first, terms.public, terms.each).await
        });
        let served = self.in_python(&mut candidate, async |python, store| {
            python.call_serve(store, source).await.map(Ok)
        });
        let (tests_ended, result) = tokio::select! {
            biased;
            result = judged => (true, result),
            result = served => (false, result),
        };
        if let Some(Ok(Err(why))) = result {
            return Err(Fault::Task(why).into());
        }
        let (ending, crash) = ending(
            if tests_ended { &tests } else { &candidate },
            result.map(|result| result.map(|_| 0)),
        )?;

        let mut ledger = tests.data_mut().own.ledger.take().unwrap_or_default();
        ledger.fuel +=
            fuel_used(&tests).min(terms.limits.fuel) + fuel_used(&candidate).min(terms.limits.fuel);
        ledger.missing_modules.append(&mut candidate.data_mut().own.missing_modules);
        let who =
            if tests_ended { "the tests, on what the solution gave," } else { "the solution" };
        match (ending, crash) {
            (Ending::Limit(limit), _) => {
                ledger.limit.get_or_insert(limit);
                ledger.end(Some(format!("{who} met the limit on {}", limit.name())));
            }
            (_, Some(why)) => ledger.end(Some(format!("{who} crashed: {why}"))),
            // The tests have said why, if they stopped the solution.
            (Ending::Exited(status), None) if tests_ended => return Ok((ledger, status == 0)),
            (Ending::Exited(status), None) => {
                ledger.end(Some(format!("the solution exited with status {status}")))
            }
        }
        Ok((ledger, false))
    }
}
