//! `LocalModel` with the real model.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};

use rightshape::local::{Device, Kernels, LocalModel, LocalOptions};
use rightshape::model::{
    Catalog, Completion, Finish, LocalEntry, Message, Model, ModelEntry, ModelError, Request, Role, Usage,
};
use serde_json::{Value, json};

pub const RECEIPT: &str = "HARBOUR LIGHTS CAFÉ\n12 Quay Street, Port Ellen\nDate: 03/02/2026\nFlat white 3.40\n\
    Almond croissant 2.95\nOrange juice 3.10\nTOTAL 9.45\nThank you for your visit";

const NOTICE: &str = "Please send the signed contract today.";

pub fn entry() -> LocalEntry {
    let ModelEntry::Local(entry) = Catalog::default().resolve("smollm2-135m").unwrap() else { unreachable!() };
    entry
}

fn load(change: impl FnOnce(&mut LocalOptions)) -> LocalModel {
    let mut options = LocalOptions::default();
    options.device = Device::Cpu;
    change(&mut options);
    LocalModel::load("smollm2-135m", &entry(), &options).unwrap()
}

static MODEL: LazyLock<LocalModel> = LazyLock::new(|| load(|_| {}));

fn ask(text: &str, max_tokens: usize) -> Request {
    Request::new(vec![Message::new(Role::User, text)], max_tokens)
}

/// A request whose answer repeats the text, after a shared example.
fn copy(text: &str, max_tokens: usize) -> Request {
    let mut request = ask(text, max_tokens);
    let example = |text| [Message::new(Role::User, text), Message::new(Role::Assistant, text)];
    let system = [Message::new(Role::System, "Repeat the user's text exactly.")];
    let examples = [example("The ferry leaves at nine.\nBring a coat."), example("Invoice 2231 is overdue.")];
    request.messages.splice(0..0, system.into_iter().chain(examples.into_iter().flatten()));
    request.shared_messages = 5;
    request
}

fn masked(text: &str, schema: Value, max_tokens: usize) -> Request {
    let mut request = ask(text, max_tokens);
    request.schema = Some(Arc::new(schema));
    request
}

fn person(max_tokens: usize) -> Request {
    let properties =
        json!({"family_name_of_person": {"type": "string", "maxLength": 20}, "adult": {"type": "boolean"}});
    let required = ["family_name_of_person", "adult"];
    let schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    masked("Ada Okafor is 36 years old. Describe her in JSON.", schema, max_tokens)
}

fn together(model: &LocalModel, requests: &[Request]) -> Vec<Completion> {
    std::thread::scope(|scope| {
        let calls: Vec<_> = requests.iter().map(|request| scope.spawn(|| model.generate(request).unwrap())).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    })
}

#[test]
fn answers_with_scores_usage_and_a_stream() {
    let pieces = Arc::new(Mutex::new(Vec::new()));
    let mut request = ask("What is the capital of France? Answer in one short sentence.", 60);
    let sink = pieces.clone();
    request.on_text = Some(Arc::new(move |text: &str| sink.lock().unwrap().push(text.to_owned())));
    let completion = MODEL.generate(&request).unwrap();
    assert!(completion.text.contains("Paris"), "{}", completion.text);
    assert_eq!(completion.finish, Finish::Complete);
    assert_eq!(pieces.lock().unwrap().concat(), completion.text);
    let scored: Vec<_> = completion.scores.iter().map(|score| &completion.text[score.bytes.clone()]).collect();
    assert_eq!(scored, *pieces.lock().unwrap());
    assert!(completion.scores.iter().all(|score| (-6.0..=0.0).contains(&score.log_probability)));
    assert_eq!(completion.usage.output_tokens as usize, scored.len() + 1);
    assert_eq!(completion.mask_seconds, 0.0);
}

#[test]
fn batching_speculation_and_the_prefix_cache_change_no_bit() {
    let mut requests = vec![copy(NOTICE, 40), copy("One line.", 12), copy(&RECEIPT.repeat(4), 8), person(40)];
    requests.push(ask("Write a poem about rain.", 12));
    (requests[4].temperature, requests[4].seed) = (0.9, 7);
    let (plain, fast) = (load(|options| (options.speculation, options.threads) = (false, Some(1))), load(|_| {}));
    let batched = together(&fast, &requests);
    assert!(batched[0].text.contains("signed contract"), "{}", batched[0].text);

    let shared = batched.iter().map(|completion| completion.usage.cache_write_tokens).sum::<u64>();
    let mut read: Vec<_> = batched[..3].iter().map(|completion| completion.usage.cache_read_tokens).collect();
    read.sort_unstable();
    assert!(shared > 40 && read == [0, shared, shared], "the prefix is computed once: {shared}, {read:?}");

    // candle's own products round differently for each number of rows.
    if fast.kernels() != "candle" {
        for (mut request, batched) in requests.into_iter().zip(batched) {
            request.shared_messages = 0;
            let alone = plain.generate(&request).unwrap();
            assert_eq!((alone.text, alone.scores, alone.finish), (batched.text, batched.scores, batched.finish));
        }
    }
}

/// The usage of a request, whose answer must be that of a model which has cached nothing.
fn usage_of(model: &LocalModel, request: &Request) -> Usage {
    let (kept, fresh) = (model.generate(request).unwrap(), load(|_| {}).generate(request).unwrap());
    assert!((&kept.text, &kept.scores) == (&fresh.text, &fresh.scores) || model.kernels() == "candle");
    kept.usage
}

#[test]
fn a_plain_chat_reuses_an_earlier_opening_within_the_budget_and_changes_no_bit() {
    let model = load(|options| options.memory_budget = Some(6 << 20));
    let mut chat = ask(&format!("{RECEIPT}\nWhat is the total?"), 8);
    let first = model.generate(&chat).unwrap();
    let prompt = first.usage.input_tokens;
    assert_eq!(first.usage.cache_read_tokens, 0);
    assert_eq!(usage_of(&model, &chat).cache_read_tokens, prompt - 1);

    chat.messages.extend([Message::new(Role::Assistant, first.text), Message::new(Role::User, "And the date?")]);
    assert!(usage_of(&model, &chat).cache_read_tokens > prompt, "the answer is reused too");

    // A chat that departs from another shares whole blocks, which tell little about the other's next token.
    let other = ask(&format!("{RECEIPT}\nWhere is the café?"), 4);
    assert_eq!(usage_of(&model, &other).cache_read_tokens, (prompt - 10) / 32 * 32);

    // The budget has no room for a long chat beside these.
    model.generate(&ask(&NOTICE.repeat(24), 4)).unwrap();
    assert_eq!(model.generate(&other).unwrap().usage.cache_read_tokens, 0);
}

#[test]
fn a_second_reading_extends_the_cache_of_the_first() {
    let model = load(|_| {});
    let mut passages = copy(RECEIPT, 4);
    passages.recall = Some(Arc::default());
    let first = model.generate(&passages).unwrap().usage;

    // Neither the questions about the passages nor another document push the first reading out.
    for number in 0..10 {
        let mut question = copy(&format!("{RECEIPT}\n{number}?"), 1);
        question.recall = passages.recall.clone();
        model.generate(&question).unwrap();
    }
    model.generate(&copy(NOTICE, 1)).unwrap();
    drop(passages);

    let whole = usage_of(&model, &copy(&format!("{RECEIPT}\n{NOTICE}"), 4));
    // The first prompt ends with six tokens of the template.
    assert_eq!(whole.cache_read_tokens, (first.input_tokens - 6) / 32 * 32);
    assert!(whole.cache_read_tokens > first.cache_write_tokens + 32, "{first:?}, {whole:?}");
}

#[test]
fn questions_about_one_document_read_it_once_and_join_a_full_batch() {
    let model = load(|options| options.batch = Some(1));
    let question = |document: &str, question: &str| ask(&format!("{document}\n{question}"), 1);
    let mut earlier = question(NOTICE, "What is asked?");
    earlier.recall = Some(Arc::default());
    model.generate(&earlier).unwrap();

    // The recall holds another text. No answer is complete until all have begun.
    let begun = Arc::new(Mutex::new(HashSet::new()));
    let mut requests = ["Total?", "Date?", "Shop?"].map(|asked| question(RECEIPT, asked));
    for (index, request) in requests.iter_mut().enumerate() {
        let begun = begun.clone();
        request.schema = Some(Arc::new(json!({"type": "string", "pattern": "^[a-z ]{900}$"})));
        (request.recall, request.max_tokens) = (earlier.recall.clone(), 40);
        request.stop = Some(Arc::new(move |text: &str| {
            let mut begun = begun.lock().unwrap();
            if text.len() > 1 {
                begun.insert(index);
            }
            begun.len() == 3
        }));
    }
    let completions = together(&model, &requests);
    assert!(completions.iter().all(|completion| completion.finish == Finish::Complete), "{completions:?}");
    let mut unread: Vec<_> =
        completions.iter().map(|own| own.usage.input_tokens - own.usage.cache_read_tokens).collect();
    unread.sort_unstable();
    assert!(unread[1] < 12 && unread[2] > 60, "{unread:?}");

    for (mut request, shared) in requests.into_iter().zip(completions) {
        let length = shared.text.len();
        request.recall = None;
        request.stop = Some(Arc::new(move |text: &str| text.len() >= length));
        assert!(MODEL.generate(&request).unwrap().scores == shared.scores || model.kernels() == "candle");
    }
}

#[test]
fn the_gpu_path_batches_speculates_and_masks() {
    let model = load(|options| options.kernels = Kernels::Candle);
    assert_eq!(model.kernels(), "candle");
    let texts = ["The meeting is at noon.", NOTICE];
    let completions = together(&model, &[copy(texts[0], 12), copy(texts[1], 12), person(30)]);
    assert_eq!([&completions[0].text, &completions[1].text], texts);
    assert!(serde_json::from_str::<Value>(&completions[2].text).unwrap()["adult"].is_boolean());
}

#[test]
fn a_schema_is_kept_and_its_keys_are_not_decoded() {
    let request = person(60);
    let completion = MODEL.generate(&request).unwrap();
    assert!(jsonschema::is_valid(&request.schema.unwrap(), &serde_json::from_str(&completion.text).unwrap()));
    assert_eq!(completion.finish, Finish::Complete);
    assert!(completion.scores.iter().filter(|score| score.log_probability == 0.0).count() >= 6);
    assert!(completion.mask_seconds > 0.0);
}

#[test]
fn a_masked_answer_closes_inside_the_budget_and_says_so() {
    let schema = json!({"type": "array", "minItems": 1, "items": {"type": "string", "pattern": "^[a-z ]+$"}});
    let completion = MODEL.generate(&masked("List twenty fruits as a JSON array.", schema, 7)).unwrap();
    assert_eq!(completion.finish, Finish::ForcedClose, "{}", completion.text);
    assert!(serde_json::from_str::<Value>(&completion.text).unwrap().is_array());
    assert!(completion.usage.output_tokens <= 7);
    assert_eq!(MODEL.generate(&person(2)).unwrap().finish, Finish::Length);
}

#[test]
fn characters_that_span_tokens_arrive_whole() {
    let mut request = masked("Pick one.", json!({"enum": ["鑫🧾a", "鑫🧾b", "龘"]}), 30);
    request.on_text = Some(Arc::new(|text: &str| assert!(!text.contains('\u{fffd}'))));
    let completion = MODEL.generate(&request).unwrap();
    assert!(jsonschema::is_valid(&request.schema.unwrap(), &serde_json::from_str(&completion.text).unwrap()));
    assert!(completion.scores.iter().all(|score| !completion.text[score.bytes.clone()].is_empty()));
}

#[test]
fn ends_at_the_limit_at_the_stop_and_in_a_loop() {
    let mut request = copy(NOTICE, 5);
    let cut = MODEL.generate(&request).unwrap();
    assert_eq!((cut.finish, cut.usage.output_tokens), (Finish::Length, 5));

    request.max_tokens = 99;
    request.stop = Some(Arc::new(|text: &str| text.contains("contract")));
    let stopped = MODEL.generate(&request).unwrap();
    assert!(stopped.finish == Finish::Complete && stopped.text.ends_with("contract"), "{}", stopped.text);

    let endless = json!({"type": "array", "minItems": 300, "items": {"const": 1}});
    let looping = MODEL.generate(&masked("Count.", endless, 2000)).unwrap();
    assert_eq!(looping.finish, Finish::Repetition);
    assert!(looping.usage.output_tokens < 120);
}

#[test]
fn a_seed_decides_a_sample() {
    let sample = |seed| {
        let mut request = ask("Write a poem about rain.", 10);
        (request.temperature, request.seed) = (1.2, seed);
        MODEL.generate(&request).unwrap().text
    };
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
}

#[test]
fn a_cancelled_or_panicking_request_leaves_the_model_working() {
    let mut request = ask("Tell a long story.", 500);
    let cancel = request.cancel.clone();
    request.on_text = Some(Arc::new(move |_| cancel.cancel()));
    assert!(matches!(MODEL.generate(&request), Err(ModelError::Cancelled)));

    let mut request = ask("Hello", 5);
    request.stop = Some(Arc::new(|_| panic!("a faulty callback")));
    assert!(matches!(MODEL.generate(&request), Err(ModelError::Failed(_))));
    assert!(!MODEL.generate(&ask("Hello", 2)).unwrap().text.is_empty());
}

#[test]
fn the_memory_budget_queues_requests_and_bounds_the_context() {
    let model = load(|options| options.memory_budget = Some(6 << 20));
    let context = model.context_tokens().unwrap();
    assert!((100..300).contains(&context));
    let mut requests: Vec<_> = (0..4).map(|_| copy("The meeting is at noon.", context)).collect();
    requests[3].messages[0].content.insert_str(0, "Be brief. ");
    assert!(together(&model, &requests).iter().all(|completion| completion.text == "The meeting is at noon."));

    let Err(ModelError::ContextOverflow(message)) = model.generate(&ask(&RECEIPT.repeat(5), 5)) else { panic!() };
    assert!(message.contains(&format!("room for {context}")), "{message}");
}

#[test]
fn devices_are_named_and_a_missing_one_has_a_remedy() {
    assert_eq!("CUDA".parse::<Device>().unwrap(), Device::Cuda);
    assert!("tpu".parse::<Device>().unwrap_err().to_string().contains("auto, cpu, cuda or metal"));
    if !cfg!(feature = "metal") {
        let mut options = LocalOptions::default();
        options.device = Device::Metal;
        assert!(LocalModel::load("m", &entry(), &options).err().unwrap().remedy().contains("--features metal"));
    }
}
