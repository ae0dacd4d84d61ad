//! The `evaluator` of a native task of Windows Agent Arena.

use roundpen_row::Cell;
use roundpen_sdk::Value;

use super::Step;
use super::fields::{Read, each, object, to_json};

/// They read `env.vm_platform`, which OpenAdapt's evaluators do not have.
const PLATFORM_GETTERS: &str = "active_tab_html_parse active_tab_info active_tab_url_parse \
    active_url_from_accessTree bookmarks chrome_font_size chrome_language cookie_data \
    cookie_data_for_edge data_delete_automacally data_delete_automacally_from_edge \
    default_search_engine default_search_engine_from_edge default_video_player edge_font_size \
    enable_do_not_track enable_do_not_track_from_edge enable_enhanced_safety_browsing \
    enable_enhanced_safety_browsing_from_edge enabled_experiments favorites \
    find_installed_extension_name find_unpacked_extension_path gimp_config_file history \
    history_for_edge new_startup_page profile_name profile_name_from_edge shortcuts_on_desktop \
    url_dashPart url_shortcuts_on_desktop vlc_config vscode_config";

/// They take one argument, and OpenAdapt's evaluators always pass two.
const UNARY_METRICS: &str = "check_left_panel check_presenter_console_disable \
    check_slide_numbers_color check_slide_orientation_Portrait check_text_enlarged \
    check_textbox_on_leftside check_triangle_position contains_page_break evaluate_alignment \
    evaluate_conversion evaluate_spacing has_page_numbers_in_footers is_first_line_centered is_utc_0";

pub struct Native {
    /// The steps before grading, such as saving a document. Evaluators skip most of them.
    pub postconfig: Vec<Step>,
    /// An `evaluator` for each metric, since not every server takes lists.
    pub metrics: Vec<Value>,
    pub needs_all: bool,
}

impl Native {
    pub fn read(cell: &Cell) -> Read<Self> {
        let fields = object(cell).ok().filter(|fields| fields.has("func"));
        let fields = fields.ok_or("its `evaluator` has no `func`; add one")?;
        let postconfig = each(&fields, "postconfig", Step::read)?;
        let mut evaluator = to_json(&fields);
        evaluator.remove("postconfig");
        let (conj, evaluator) = (evaluator.remove("conj"), Value::from(evaluator));
        let metrics = match evaluator["func"].as_array().map(Vec::len) {
            None => vec![evaluator],
            Some(0) => return Err("its `evaluator` has an empty `func`; name a metric".into()),
            Some(count) => (0..count).map(|at| nth(&evaluator, at, count)).collect::<Read<_>>()?,
        };
        if metrics.iter().any(|metric| metric["func"] == "infeasible") {
            return Err(
                "its evaluator `infeasible` needs a FAIL action, which the policy does not \
                        have; leave the task out"
                    .into(),
            );
        }
        Ok(Self { postconfig, metrics, needs_all: conj.is_none_or(|conj| conj != "or") })
    }

    /// Refuses what OpenAdapt's evaluator would score wrongly without saying so.
    pub fn check_support(&self) -> Read<()> {
        self.metrics.iter().find_map(unsupported).map_or(Ok(()), |what| {
            Err(format!(
                "OpenAdapt's evaluator {what}, so it cannot grade the task; leave the task out, or \
                 set `complete_evaluator` if yours grades as Windows Agent Arena's client does"
            ))
        })
    }
}

fn nth(evaluator: &Value, at: usize, count: usize) -> Read<Value> {
    let mut single = evaluator.as_object().cloned().unwrap_or_default();
    for name in ["func", "result", "expected", "options"] {
        let Some(list) = evaluator[name].as_array() else { continue };
        if !list.is_empty() && list.len() != count {
            return Err(format!("its `evaluator` needs one `{name}` for each of {count} metrics"));
        }
        match list.get(at).filter(|item| !item.is_null()) {
            Some(item) => single.insert(name.into(), item.clone()),
            None => single.remove(name),
        };
    }
    Ok(single.into())
}

fn unsupported(metric: &Value) -> Option<String> {
    let among = |names: &'static str, name: &Value| names.split(' ').find(|own| name == own);
    let getter = |side: &str| among(PLATFORM_GETTERS, &metric[side]["type"]);
    if metric["options"].as_object().is_some_and(|options| !options.is_empty()) {
        Some("ignores `options`".into())
    } else if let Some(name) = getter("result").or(getter("expected")) {
        Some(format!("fails in the getter `{name}`"))
    } else {
        among(UNARY_METRICS, &metric["func"]).map(|name| format!("fails in the metric `{name}`"))
    }
}
