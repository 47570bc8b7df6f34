//! Reads a shell script into the few facts that labels need.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

#[derive(Debug, Default)]
pub struct Script {
    /// Every simple command, however deeply nested.
    pub commands: Vec<Command>,
    pub redirects: Vec<Redirect>,
    /// The text of here-documents and here-strings.
    pub inline_inputs: Vec<String>,
    pub assigns: bool,
    pub substitutes: bool,
    pub backgrounds: bool,
    pub has_fork_bomb: bool,
    pub has_errors: bool,
}

#[derive(Debug)]
pub struct Command {
    /// Unquoted. Expansions stay as they were written.
    pub words: Vec<String>,
    /// Commands with the same number are joined by pipes or substitutions.
    pub flow: usize,
}

#[derive(Debug)]
pub struct Redirect {
    pub writes: bool,
    pub target: String,
}

impl Script {
    /// `None` if it is not done by `deadline`. Some inputs take the parser quadratic time.
    pub fn parse(source: &str, deadline: Instant) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut in_time = |_: &ParseState| {
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(
            &mut read,
            None,
            Some(ParseOptions::new().progress_callback(&mut in_time)),
        )?;
        let mut script = Self { has_errors: tree.root_node().has_error(), ..Self::default() };
        // A stack of our own, because the input decides how deep the tree is.
        let mut pending = vec![(tree.root_node(), None)];
        while let Some((node, flow)) = pending.pop() {
            let starts_flow =
                matches!(node.kind(), "pipeline" | "command" | "redirected_statement");
            let flow = match node.kind() {
                "list" => None,
                _ => flow.or(starts_flow.then(|| node.id())),
            };
            script.note(node, flow.unwrap_or_default(), source);
            let children: Vec<_> = node.children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, flow)));
        }
        Some(script)
    }

    fn note(&mut self, node: Node, flow: usize, source: &str) {
        let field = |name| node.child_by_field_name(name).map(|child| unquote(child, source));
        match node.kind() {
            "command" => {
                let mut cursor = node.walk();
                let arguments = node.children_by_field_name("argument", &mut cursor);
                let arguments = arguments.map(|argument| unquote(argument, source));
                let words = field("name").into_iter().chain(arguments).collect();
                self.commands.push(Command { words, flow });
            }
            "file_redirect" => {
                let target = field("destination").unwrap_or_default();
                // The grammar takes the rest of `rm >log -rf x` for more destinations.
                let mut cursor = node.walk();
                let strays = node.children_by_field_name("destination", &mut cursor).skip(1);
                if let Some(command) = self.commands.last_mut() {
                    command.words.extend(strays.map(|word| unquote(word, source)));
                }
                let is_descriptor = text(node, source).contains(">&")
                    && target.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                if target != "/dev/null" && !is_descriptor {
                    let writes = text(node, source).contains('>');
                    self.redirects.push(Redirect { writes, target });
                }
            }
            "heredoc_body" => self.inline_inputs.push(text(node, source).into()),
            "herestring_redirect" => {
                self.inline_inputs.extend(node.named_child(0).map(|word| unquote(word, source)));
            }
            "function_definition" => {
                let body: String = field("body").unwrap_or_default().split_whitespace().collect();
                let name = field("name").unwrap_or_default();
                self.has_fork_bomb |= body.contains(&format!("{name}|{name}&"));
            }
            "variable_assignment" | "declaration_command" | "unset_command" => self.assigns = true,
            "command_substitution" | "process_substitution" => self.substitutes = true,
            "&" => self.backgrounds = true,
            _ => {}
        }
    }
}

fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// A word as the program would receive it, as far as that can be known without running anything.
fn unquote(node: Node, source: &str) -> String {
    let written = text(node, source);
    let inside = |open: &str, close| {
        let rest = written.strip_prefix(open).unwrap_or(written);
        rest.strip_suffix(close).unwrap_or(rest)
    };
    match node.kind() {
        "raw_string" => inside("'", '\'').into(),
        "ansi_c_string" => inside("$'", '\'').replace("\\n", "\n"),
        "string" => unescape(inside("\"", '"'), |c| "\"\\$`".contains(c)),
        "word" => unescape(written, |_| true),
        "command_name" | "concatenation" => {
            node.children(&mut node.walk()).map(|part| unquote(part, source)).collect()
        }
        _ => written.into(),
    }
}

fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        plain.push(characters.next_if(|&next| c == '\\' && is_escapable(next)).unwrap_or(c));
    }
    plain
}
