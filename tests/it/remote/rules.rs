//! What each real API turns down, as its documentation says. It shares no code with the client.

use serde_json::Value;

use super::mock::{Api, Received, Reply};

pub fn objection(api: Api, request: &Received) -> Option<Reply> {
    let path = if api == Api::Anthropic { "/v1/messages" } else { "/v1/chat/completions" };
    if !request.path.split('?').next().unwrap().ends_with(path) {
        return Some(Reply::error(404, "not_found_error", "Not found"));
    }
    let checked = check_parameters(api, request).and_then(|()| match request.schema() {
        Some(schema) => check_schema(api, schema).map_err(|fault| format!("Invalid schema: {fault}")),
        None => Ok(()),
    });
    checked.err().map(|fault| Reply::error(400, "invalid_request_error", &fault))
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn values(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|object| object.values())
}

fn check_parameters(api: Api, request: &Received) -> Result<(), String> {
    let body = &request.body;
    let (parameters, roles) = match api {
        Api::OpenAi => ("max_completion_tokens response_format reasoning_effort store", "developer system"),
        Api::Compatible => {
            ("max_tokens response_format reasoning_effort temperature seed logprobs top_logprobs", "system")
        }
        Api::Anthropic => ("max_tokens output_config system", ""),
    };
    require(body["model"].is_string() && items(&body["messages"]).count() > 0, "model and messages are required")?;
    for key in body.as_object().unwrap().keys() {
        let is_known = parameters.split(' ').chain(["model", "messages"]).any(|known| known == key);
        require(is_known, &format!("Unsupported parameter: '{key}'"))?;
    }
    for role in items(&body["messages"]).map(|message| &message["role"]) {
        let is_known = roles.split(' ').chain(["user", "assistant"]).any(|known| role == known);
        require(is_known, &format!("Unexpected role {role}"))?;
    }
    if api == Api::Anthropic {
        require(request.header("anthropic-version") == Some("2026-10-21"), "anthropic-version is required")?;
        require(request.header("x-api-key").is_none(), "x-api-key is no longer read")?;
        require(body["max_tokens"].is_u64(), "max_tokens is required")?;
        require(items(&body["messages"]).last().unwrap()["role"] == "user", "prefill is not supported")?;
    }
    if let Some(format) = body.get("response_format") {
        let name = format["json_schema"]["name"].as_str().unwrap_or_default();
        let is_name = (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        require(format["type"] == "json_schema" && format["json_schema"]["strict"] == true && is_name, "bad format")?;
    }
    Ok(())
}

fn check_schema(api: Api, root: &Value) -> Result<(), String> {
    require(api == Api::Compatible || root["type"] == "object" && root["anyOf"].is_null(), "the root is no object")?;
    let (mut optional, mut unions, mut members, mut pending) = (0, 0, 0, vec![(root, 0)]);
    while let Some((node, depth)) = pending.pop() {
        check_node(api, node)?;
        require(api != Api::OpenAi || depth <= 10, "too deep")?;
        require(node["$ref"].as_str().is_none_or(|to| root.pointer(&to[1..]).is_some()), "dangling $ref")?;
        optional += values(&node["properties"]).count() - items(&node["required"]).count();
        unions += values(&node["properties"]).filter(|p| p["anyOf"].is_array() || p["type"].is_array()).count();
        members += items(&node["enum"]).count();
        pending.extend(values(&node["properties"]).chain(node.get("items")).map(|child| (child, depth + 1)));
        pending.extend(items(&node["anyOf"]).chain(values(&node["$defs"])).map(|child| (child, depth)));
    }
    match api {
        Api::OpenAi => require(optional == 0, "not all are required").and(require(members <= 1000, "too many members")),
        Api::Anthropic => require(optional <= 24 && unions <= 16, "too complex"),
        Api::Compatible => Ok(()),
    }
}

fn check_node(api: Api, node: &Value) -> Result<(), String> {
    let common = "type properties required additionalProperties items anyOf enum description pattern format minItems";
    let bounds = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf maxItems";
    for (keyword, value) in node.as_object().ok_or("a schema must be an object")? {
        let is_among = |words: &str| words.split(' ').any(|word| word == keyword);
        let text = value.as_str().unwrap_or_default();
        let is_allowed = match (keyword.as_str(), api) {
            // The mock does not tell recursion, which these two cannot take, from other references.
            ("$ref" | "$defs", _) => api == Api::OpenAi,
            ("format", _) => {
                "date-time time date duration email hostname ipv4 ipv6 uuid".split(' ').any(|known| known == text)
                    || text == "uri" && api == Api::Anthropic
            }
            ("pattern", Api::Compatible) => text.starts_with('^') && text.ends_with('$'),
            ("pattern", _) => !["(?=", "(?!", "(?<=", "(?<!", "\\b", "\\1"].iter().any(|part| text.contains(part)),
            ("minItems", Api::Anthropic) => *value == 0 || *value == 1,
            ("enum", _) => items(value).all(|member| !member.is_object() && !member.is_array()),
            _ => is_among(common) || is_among(bounds) && api != Api::Anthropic,
        };
        require(is_allowed, &format!("{keyword}: {value} is not supported"))?;
    }
    let is = |kind: &str| node["type"] == kind || items(&node["type"]).any(|one| one == kind);
    let forms = ["type", "anyOf", "$ref"].iter().filter(|&&form| !node[form].is_null()).count();
    require(forms == 1, "exactly one of type, anyOf and $ref is needed")?;
    require(node["$ref"].is_null() || values(node).count() == 1, "$ref has siblings")?;
    require(!is("object") || node["additionalProperties"] == false, "additionalProperties must be false")?;
    require(!is("array") || node["items"].is_object(), "an array needs items")
}
