//! Episodes: in a list, by their groups, and token by token. Each route takes a [`TraceFilter`].

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use axum::http::{StatusCode, Uri};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, ApiResult, json, query};
use crate::episodes::{Hit, Matches, TraceFilter};
use crate::folder::RunFolder;
use crate::run::Run;

const MAX_PAGE: usize = 200;

#[derive(Deserialize)]
struct Page {
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Page {
    fn of<T>(self, all: &[T]) -> impl Iterator<Item = &T> {
        let limit = self.limit.unwrap_or(MAX_PAGE).min(MAX_PAGE);
        all.iter().skip(self.offset.unwrap_or(0)).take(limit)
    }
}

pub(super) fn list(run: &Run, uri: &Uri) -> ApiResult {
    let (folder, filter, page): (_, TraceFilter, Page) = (run.folder()?, query(uri)?, query(uri)?);
    let Matches { mut hits, unreadable } = run.index.find(&folder, &filter)?;
    filter.sort(&mut hits);
    let row = |hit: &Hit| {
        let mut row = json!(hit.entry);
        let (prompt, reply) = hit.excerpts(&folder);
        (row["prompt"], row["reply"]) = (prompt.into(), reply.into());
        row
    };
    json(json!({
        "total": hits.len(),
        "mean_reward": mean_reward(&hits),
        "commonest_error": commonest_error(&hits),
        "unreadable": unreadable,
        "episodes": page.of(&hits).map(row).collect::<Vec<_>>(),
    }))
}

pub(super) fn groups(run: &Run, uri: &Uri) -> ApiResult {
    let (folder, filter, page): (_, TraceFilter, Page) = (run.folder()?, query(uri)?, query(uri)?);
    let Matches { hits, unreadable } = run.index.find(&folder, &filter)?;
    let in_one_group = |Hit { entry: one, .. }: &Hit, Hit { entry: other, .. }: &Hit| {
        (one.step, &one.split, one.group) == (other.step, &other.split, other.group)
    };
    let groups: Vec<_> = hits.chunk_by(in_one_group).collect();
    let row = |group: &&[Hit]| {
        let (prompt, reply) = group[0].excerpts(&folder);
        let episodes: Vec<_> = group.iter().map(|hit| &hit.entry).collect();
        json!({"prompt": prompt, "reply": reply, "mean_reward": mean_reward(group), "episodes": episodes})
    };
    // A task's curve covers all its steps, regardless of paging.
    let curve = filter.task_id.is_some().then(|| {
        let steps = hits.chunk_by(|one, other| one.entry.step == other.entry.step);
        let points = steps.filter_map(|step| Some((step[0].entry.step, mean_reward(step)?)));
        let (steps, values): (Vec<_>, Vec<_>) = points.unzip();
        json!({"steps": steps, "values": values})
    });
    json(json!({
        "total": groups.len(),
        "unreadable": unreadable,
        "curve": curve,
        "groups": page.of(&groups).map(row).collect::<Vec<_>>(),
    }))
}

/// The traces of one group, without their tokens.
pub(super) fn group(run: &Run, uri: &Uri) -> ApiResult {
    let folder = run.folder()?;
    let heads = in_group(run, &folder, uri)?.into_iter().map(|hit| hit.head(&folder));
    json(heads.collect::<io::Result<Vec<_>>>()?)
}

/// The sequences of one episode, with the text of each token if the run has its tokenizer.
pub(super) fn tokens(run: &Run, uri: &Uri) -> ApiResult {
    #[derive(Deserialize)]
    struct StoredTrace {
        #[serde(default)]
        sequences: Vec<StoredSequence>,
    }
    #[derive(Deserialize)]
    struct StoredSequence {
        tokens: Vec<u32>,
        mask: Vec<u8>,
        logprobs: Vec<Option<f64>>,
    }

    let folder = run.folder()?;
    let line = in_group(run, &folder, uri)?[0].line(&folder)?;
    let StoredTrace { sequences } = serde_json::from_slice(&line).map_err(io::Error::from)?;
    let vocabulary = run.vocabulary(&folder);
    let decoded = sequences.into_iter().map(|StoredSequence { tokens, mask, logprobs }| {
        let texts = vocabulary.as_ref().map(|it| it.decode_each(&tokens));
        json!({"tokens": tokens, "mask": mask, "logprobs": logprobs, "texts": texts})
    });
    json(decoded.collect::<Vec<_>>())
}

/// The episodes of the requested group: at least one.
pub(super) fn in_group(run: &Run, folder: &RunFolder, uri: &Uri) -> Result<Vec<Hit>, ApiError> {
    let filter: TraceFilter = query(uri)?;
    if !filter.selects_one_group() {
        let why = "a group is named by its step, split and number";
        return Err(ApiError(StatusCode::BAD_REQUEST, why.into()));
    }
    let hits = Some(run.index.find(folder, &filter)?.hits).filter(|hits| !hits.is_empty());
    hits.ok_or_else(|| ApiError::missing("the run has no such group, or not yet"))
}

fn mean_reward(hits: &[Hit]) -> Option<f64> {
    let rewards = hits.iter().filter_map(|hit| hit.entry.reward);
    let (sum, count) = rewards.fold((0.0, 0), |(sum, count), reward| (sum + reward, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// The first error with the most common cause.
fn commonest_error(hits: &[Hit]) -> Option<Value> {
    let mut by_cause = BTreeMap::<_, Vec<&str>>::new();
    for (cause, error) in hits.iter().filter_map(|it| it.entry.cause.zip(it.entry.error.as_deref()))
    {
        by_cause.entry(cause).or_default().push(error);
    }
    let errors = by_cause.into_values().min_by_key(|errors| (Reverse(errors.len()), errors[0]))?;
    let varies = errors.iter().any(|&it| it != errors[0]);
    Some(json!({"text": errors[0], "count": errors.len(), "varies": varies}))
}
