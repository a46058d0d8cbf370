// Follows a replay into a StateFlow. Needs OkHttp, kotlinx.coroutines, and the org.json that Android has.
// In Compose: val twin by client.twin.collectAsState(). From the emulator, this machine is ws://10.0.2.2:8765.

import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.update
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import org.json.JSONObject

data class Animation(val layer: String, val severity: Int?, val emphasis: Boolean, val startedMs: Long)

data class Twin(
    val context: Map<String, JSONObject> = emptyMap(),
    val actions: Map<String, JSONObject> = emptyMap(),
    val animations: Map<String, Animation> = emptyMap(),
)

class ReplayClient(http: OkHttpClient, url: String, private val onEnd: (Throwable?) -> Unit) : WebSocketListener() {
    private val state = MutableStateFlow(Twin())
    val twin: StateFlow<Twin> = state
    private val socket = http.newWebSocket(Request.Builder().url(url).build(), this)

    fun seek(tMs: Long) = socket.send("""{"type":"seek","t_ms":$tMs}""")

    override fun onMessage(webSocket: WebSocket, text: String) = state.update { it.after(JSONObject(text)) }

    override fun onClosing(webSocket: WebSocket, code: Int, reason: String) {
        webSocket.close(1000, null)
        onEnd(null)
    }

    override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) = onEnd(t)
}

private fun Twin.after(message: JSONObject): Twin {
    val tool = message.optString("tool")
    return when (message.getString("type")) {
        "snapshot" -> {
            val running = message.getJSONArray("animations").run { List(length(), ::getJSONObject) }
            Twin(
                message.getJSONObject("context").byTool(),
                message.getJSONObject("actions").byTool(),
                running.associate { it.getString("tool") to it.animation(it.getLong("started_ms")) },
            )
        }
        "context" -> copy(context = context + (tool to message.getJSONObject("state")))
        "action" ->
            if (message.has("error")) this else copy(actions = actions + (tool to message.getJSONObject("arguments")))
        "animation" -> when (message.getString("event")) {
            "start" -> copy(animations = animations + (tool to message.animation(message.getLong("t_ms"))))
            "update" -> copy(animations = animations + (tool to message.animation(animations.getValue(tool).startedMs)))
            else -> copy(animations = animations - tool)
        }
        else -> this
    }
}

private fun JSONObject.byTool() = keys().asSequence().associateWith(::getJSONObject)

private fun JSONObject.animation(startedMs: Long) =
    Animation(getString("layer"), if (isNull("severity")) null else getInt("severity"), getBoolean("emphasis"), startedMs)
