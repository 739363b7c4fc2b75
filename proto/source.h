// Graphs and nodes carry their file's own protobuf messages as bytes. Private to proto/.
#pragma once

#include <stdexcept>
#include <string>

namespace prune {

template <class Message>
Message from_source(const std::string& bytes) {
  Message message;
  if (!message.ParsePartialFromString(bytes))
    throw std::logic_error("the graph comes from a file of another format");
  return message;
}

}  // namespace prune
