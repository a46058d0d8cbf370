// As app.py, on the Kotlin client.

import java.io.File
import java.util.concurrent.CompletableFuture
import kotlin.system.exitProcess
import okhttp3.OkHttpClient
import org.json.JSONObject

fun main(arguments: Array<String>) {
    val (url, path, token) = arguments
    val file = File(path).printWriter()
    val done = CompletableFuture<Throwable?>()
    val client = ReplayClient(OkHttpClient(), url, token, log = file::println, onEnd = { done.complete(it) }, onEach = {
        shown(it)
        if (token != "" && it.optString("reason") == "begin") {
            call("trigger_hud_warning", JSONObject().put("message", "제동").put("level", "danger"))
        }
        if (it.optString("reason") == "connect") send("finish")
    })
    done.get()?.let { it.printStackTrace(); exitProcess(1) }
    file.close()
    val twin = client.twin.value
    val animations = twin.animations.mapValues { (tool, it) ->
        JSONObject().put("tool", tool).put("layer", it.layer).put("severity", it.severity ?: JSONObject.NULL)
            .put("emphasis", it.emphasis).put("started_ms", it.startedMs)
    }
    val state = mapOf("context" to twin.context, "actions" to twin.actions, "animations" to animations)
    System.out.write(JSONObject(state.mapValues { JSONObject(it.value) }).toString().toByteArray())
    System.out.flush()
    exitProcess(0)
}
