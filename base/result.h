#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace podloop {

enum class Code {
  kFailed,
  kNotFound,
  kAlreadyExists,
  kInvalid,
  kDenied,
  kTimeout,
  kUnavailable,
  kUnimplemented,
  kExhausted,  // The agent's own trouble: descriptors, memory, ports, disk.
};

// Defined by the layer above, which knows what can go wrong with a pod.
enum class Reason : uint8_t;

struct Error {
  std::string message;
  Code code = Code::kFailed;
  Reason reason{};            // Set where the error reaches a status or an event.
  int16_t system_number = 0;  // The errno behind it, for where `code` is too coarse.
  bool operator==(const Error&) const = default;
};

// The same error in other words.
Error Reworded(Error error, std::string message);

// "<what>: <strerror>", with the code that fits `number`.
Error SystemError(std::string_view what, int number);

template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Error> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  bool Is(Code code) const { return !*this && error().code == code; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  bool Is(Code code) const { return error_ && error_->code == code; }
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

}  // namespace podloop
