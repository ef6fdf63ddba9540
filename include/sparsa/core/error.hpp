#pragma once

#include <stdexcept>

namespace sparsa {

/// The base class of Sparsa's exceptions. The message names the operation and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has an invalid shape, type, device, index or value.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A file cannot be read or written, or its content is malformed.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A device is unavailable, lacks a required feature, or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// An allocation failed on the host or on a device.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace sparsa
