//! What the policy is told about its last reply.

use roundpen_template::texts;

use super::PROGRESS;

texts! { FEEDBACK_TEXTS:
    FEEDBACK = "<feedback>\n{lines}\n</feedback>";
    // What the turn also shows elsewhere comes last, so that truncation removes it first.
    FEEDBACK_LINES(PROGRESS) = "{advice}[Status]: {status}{message}{outcome}{check}{hint}\n\
        [Round]: {round}/{max_rounds}\n[Current DSL]: {workflow}\n[Workflow Nodes]: {nodes}\n\
        [Statistics]: {statistics}";
    SUCCESS = "Success";
    FAILED = "Failed";
    PENDING = "Pending";
    MESSAGE_LINE = "\n[Message]: {text}";
    RESULT_LINE = "\n[Result]: {text}";
    ERROR_LINE = "\n[Error]: {text}";
    CHECK_LINE = "\n[Check]: {text}";
    HINT_LINE = "\n[Hint]: {text}";
    CHECK_PASSED(["feedback"]) = "{operator} passed.";
    CHECK_FAILED = "{operator} failed: {feedback}";

    ADVICE_ADD = "[BLOCK_FINISH]=1\n[NEXT]=ADD:{next}\n[REASON]={reason}\n";
    ADVICE_FINISH = "[BLOCK_FINISH]=0\n[NEXT]=FINISH\n[REASON]={reason}\n";
    BRIEF_ADD(["reason"]) = "\nAdvice: {next}";
    BRIEF_FINISH(["reason"]) = "\nAdvice: finish";
    BRIEF_REFUSAL = "\nRefused: {message}";
    REASON_ERROR = "The last step failed.";
    REASON_TESTS = "The tests failed.";
    REASON_UNSOLVED = "Nothing solves the problem yet.";
    REASON_UNMERGED = "The parallel results are not merged.";
    REASON_READY = "The answer is ready.";
    REASON_TOO_LONG = "The answer is still too long.";
    REASON_UNCHECKED = "The solution is not checked.";
    REASON_UNCORRECTED = "Verify failed, and has no confident correction.";
    REASON_FORMATTED = "The answer is checked and formatted.";
    REASON_CHECKED = "The solution is checked.";

    ADDED = "Added {node} as {id}.";
    DELETED = "Deleted {id}.";
    MODIFIED = "Changed {id} to {operator}.";
    PROMPT_SET = "Set the prompt of {id}.";
    PROMPT_PENDING = "{node} needs its prompt.";
    COMPLETE = "The workflow has all that it needs.";
    FINISHED = "Finished.";
    FINISHED_WITH_ANSWER = "Finished. Your own answer is not graded: {answer}";

    CANNOT_FINISH = "Cannot finish. {why}";
    NEEDS_NODES = "The workflow is empty.";
    NEEDS_OPERATORS = "The workflow needs at least {least} operators, and has {count}.";
    NEEDS_STRUCTURE = "The workflow needs a parallel block, a conditional or a loop.";
    NEEDS_SOLVER =
        "The workflow needs a solver: Custom, Programmer, AnswerGenerate, Aggregate or Revise.";
    NEEDS_CHECKER = "The workflow needs a checker: Verify, Test or Review.";
    NEEDS_TEST = "The task has tests, so the workflow needs Test.";
    NEEDS_CODE = "A coding task needs Programmer or Test.";
    NEEDS_FORMAT = "The last output is not a bare answer. Add Format.";
    UNUSED = "{why} These have no effect, and do not count: {nodes}.";

    ONLY_THINKING =
        "The reply holds no action outside its thinking. Think briefly, and then give one.";
    NO_ACTION = "The reply holds no action. Give exactly one, in its tags.";
    UNCLOSED_ACTION = "The action tag is never closed.";
    MISSING_TAG = "This action needs <{tag}>…</{tag}>.";
    NOT_A_NUMBER = "<{tag}> must be a whole number, not `{text}`.";
    NEGATIVE_POSITION = "<position> counts from 0.";
    UNKNOWN_ACTION = "There is no action `{text}`. Use add, delete, modify, set_prompt or finish.";
    UNKNOWN_STRUCTURE = "There is no structure `{text}`. Use parallel, conditional or loop.";
    UNKNOWN_OPERATOR = "There is no operator `{text}`. Use one of {names}.";
    UNKNOWN_ID = "No operator has the id `{text}`. The nodes are: {nodes}.";
    PART_OF_STRUCTURE = "{id} is part of a structure. Delete {parent} as a whole.";
    STRUCTURE_SIZE = "This structure needs from {least} to {most} operators.";
    MERGER_IN_PARALLEL = "{operator} merges a parallel block. Add it after the block.";
    NOT_A_CHECKER = "{operator} gives no verdict. A condition is Verify, Test or Review.";
    NOT_FOR_CHOICES = "{operator} is not for multiple choice. Use Custom or AnswerGenerate.";
    PROMPT_TOO_SHORT = "A prompt needs at least {least} characters.";
    PROMPT_TOO_LONG = "A prompt may have at most {most} characters.";
}
