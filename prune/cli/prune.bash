# Completion for bash, and for zsh after `autoload bashcompinit && bashcompinit`. It asks the program
# for its commands and flags, so it cannot fall behind them.

_prune() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=() choices
  ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")
  case $previous in
    --recipe)
      local shipped
      shipped=$(dirname "$(readlink -f "$(command -v "$1")")")/../share/prune/recipes
      choices=$(compgen -G '*.yaml'; cd "$shipped" 2>/dev/null && compgen -G '*.yaml')
      ;;
    --runtime) choices="native cuda caffe onnxruntime openvino" ;;
    --outputs) choices="auto scores tags detections masks keypoints embeddings values" ;;
    --precision) choices="fp32 fp16" ;;
    --device) choices="cpu cuda" ;;
    *)
      if [[ $word == -* ]]; then
        choices=$("$1" "${command[@]}" --help 2>/dev/null | grep -oE '^ +(-h, *)?--[a-z-]+' | grep -oE -- '--.*')
      elif ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -nE '1,/^Subcommands/Id; s/^  ([a-z-]+) .*/\1/p')
      fi
      ;;
  esac
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _prune prune
