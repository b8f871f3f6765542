/* The native half of Classifier.java. */
#include <jni.h>

#include "edgekit.h"

static void throw_exception(JNIEnv *env, const char *message) {
  (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), message);
}

static edgekit_data direct_buffer(JNIEnv *env, jobject buffer) {
  void *address = buffer ? (*env)->GetDirectBufferAddress(env, buffer) : NULL;
  return (edgekit_data){address, address ? (size_t)(*env)->GetDirectBufferCapacity(env, buffer) : 0};
}

JNIEXPORT jlong JNICALL Java_example_Classifier_open(JNIEnv *env, jclass type, jobject buffer, jstring cache_folder) {
  edgekit_data file = direct_buffer(env, buffer);
  const char *folder = (*env)->GetStringUTFChars(env, cache_folder, NULL);
  if (!folder) return 0;
  edgekit_options options = {.size = sizeof options, .cache_folder = folder};
  edgekit_model *model;
  edgekit_error error;
  edgekit_status status = edgekit_open_memory(file.data, file.size_bytes, &options, &model, &error);
  (*env)->ReleaseStringUTFChars(env, cache_folder, folder);
  if (status != EDGEKIT_OK) throw_exception(env, error.message);
  return (jlong)(intptr_t)model;
}

JNIEXPORT jfloatArray JNICALL Java_example_Classifier_predict(JNIEnv *env, jclass type, jlong handle, jobject buffer) {
  edgekit_model *model = (edgekit_model *)(intptr_t)handle;
  edgekit_data input = direct_buffer(env, buffer);
  edgekit_error error;
  if (edgekit_predict(model, &input, 1, &error) != EDGEKIT_OK) {
    throw_exception(env, error.message);
    return NULL;
  }
  const edgekit_tensor *output = edgekit_output(model, 0);
  if (output->dtype != EDGEKIT_FLOAT32) {
    throw_exception(env, "the model's output is not float32");
    return NULL;
  }
  jsize count = (jsize)(output->size_bytes / sizeof(float));
  jfloatArray scores = (*env)->NewFloatArray(env, count);
  if (scores) (*env)->SetFloatArrayRegion(env, scores, 0, count, output->data);
  return scores;
}

JNIEXPORT void JNICALL Java_example_Classifier_close(JNIEnv *env, jclass type, jlong handle) {
  edgekit_close((edgekit_model *)(intptr_t)handle);
}
