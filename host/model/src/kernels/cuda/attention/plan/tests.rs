use rand::RngExt;

use super::*;
use crate::tree::push_slot;

fn path(slots: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    slots.into_iter().for_each(|slot| push_slot(&mut spans, slot));
    spans
}

fn plan(paths: &[Vec<Range<usize>>], max_parts: usize) -> (Vec<usize>, DecodePlan) {
    let order = DecodePlan::order(paths);
    let sorted = Vec::from_iter(order.iter().map(|&row| &paths[row][..]));
    (order, DecodePlan::new(&sorted, 9, 264, max_parts, &Tuning::default()))
}

#[test]
fn the_parts_of_a_row_are_its_keys_in_order() {
    let mut random = roundpen_core::seed::generator(1);
    for _ in 0..100 {
        let (mut rows, mut next): (Vec<Vec<usize>>, _) = (vec![Vec::new()], 0);
        for _ in 0..random.random_range(1..40) {
            let parent = &rows[random.random_range(0..rows.len())];
            let shared =
                [parent.len(), random.random_range(0..=parent.len())][random.random_range(0..2)];
            let mut own = parent[..shared].to_vec();
            for _ in 0..[1, 70, 700][random.random_range(0..3)] {
                next += if random.random_bool(0.05) { 7 } else { 1 };
                own.push(next);
            }
            rows.push(own);
        }
        let (rows, max_parts) = (&rows[1..], [2, 8, 64][random.random_range(0..3)]);
        let paths = Vec::from_iter(rows.iter().map(|it| path(it.iter().copied())));
        let (order, DecodePlan { plan, parts }) = plan(&paths, max_parts);
        let slots = Vec::from_iter(plan.spans.iter().flat_map(|(_, slots)| slots.clone()));
        for (at, row) in order.into_iter().enumerate() {
            let mut own = Vec::from_iter(plan.tiles.iter().filter(|it| it.tokens.contains(&at)));
            own.sort_by_key(|tile| tile.part);
            assert!(
                own.iter().map(|it| it.part).eq(0..parts[at] as usize) && own.len() <= max_parts
            );
            assert_eq!(
                Vec::from_iter(own.iter().flat_map(|it| &slots[it.keys.clone()]).copied()),
                rows[row]
            );
        }
    }
}

#[test]
fn a_groups_prompt_is_read_once() {
    let reply =
        |row: usize| path((row % 16 * 300..).take(300).chain((5000 + row * 512..).take(512)));
    let (_, DecodePlan { plan, .. }) = plan(&Vec::from_iter((0..128).map(reply)), 16);
    assert_eq!(plan.tiles.iter().map(|tile| tile.keys.len()).sum::<usize>(), 16 * 300 + 128 * 512);
}

#[test]
fn the_keys_of_a_prompt_do_not_outlast_those_of_the_replies() {
    let reply = |at: usize| {
        let rows = 300 + at * 1024..300 + (at + 1) * 1024;
        QueryBlock { keys: vec![0..300, rows.clone()], rows }
    };
    let prompt = QueryBlock { rows: 0..300, keys: path(0..300) };
    let blocks = Vec::from_iter([prompt].into_iter().chain((0..8).map(reply)));
    let KeyGradPlan { work, .. } = KeyGradPlan::new(&blocks, 64, 528);
    assert!(work.iter().all(|[_, start, end, _]| end - start < 256) && work.len() < 700);
}
